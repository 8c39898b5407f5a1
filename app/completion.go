package app

import (
	"embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

//go:embed templates
var templates embed.FS

var (
	shells = []string{"bash", "zsh", "fish"}
	// plainName needs no quoting in any of the shells.
	plainName = regexp.MustCompile(`^\w[\w.+-]*$`)
)

func completionCommand() *cli.Command {
	var commands []*cli.Command
	for _, shell := range shells {
		commands = append(commands, command{
			name: shell, usage: "print the script that completes commands and flags in " + shell,
			example: "completion " + shell + " > " + map[string]string{
				"bash": "~/.local/share/bash-completion/completions/queuety-worker",
				"zsh":  `"${fpath[1]}/_queuety-worker"`,
				"fish": "~/.config/fish/completions/queuety-worker.fish",
			}[shell],
			action: func(*cli.Context) error { return printCompletionScript(shell, filepath.Base(os.Args[0])) },
		}.build())
	}
	return group("completion", "print a script that completes commands and flags in a shell", commands...)
}

// printCompletionScript takes the program's name, since one with Go handlers has its own.
func printCompletionScript(shell, name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("a program named %q cannot be completed; rename it with only letters, digits and ._+-", name)
	}
	script, err := templates.ReadFile("templates/completion." + shell)
	if err == nil {
		_, err = fmt.Print(strings.ReplaceAll(string(script), "PROGRAM", name))
	}
	return err
}

// answerShell reads the words up to the cursor, each ended by a NUL, and writes the candidates.
// They come on standard input because one may hold a password.
func answerShell(app *cli.App, in io.Reader, out io.Writer) error {
	typed, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	words := strings.Split(strings.TrimSuffix(string(typed), "\x00"), "\x00")
	for _, candidate := range complete(app, words[:len(words)-1], words[len(words)-1]) {
		fmt.Fprintln(out, candidate)
	}
	return nil
}

// complete returns the candidates for the current word, each perhaps with a tab and a description.
// A lone ":folders" or ":files" leaves the word to the shell.
func complete(app *cli.App, before []string, current string) []string {
	if slices.Contains(before, "--") {
		return nil
	}
	// valueOf is a flag whose value is being typed, and prefix what stands before that value in the current word.
	var valueOf, prefix string
	if last := len(before) - 1; last >= 0 && lacksValue(app.Commands, before[last]) {
		valueOf, before = before[last], before[:last]
	} else if name, _, found := strings.Cut(current, "="); found && lacksValue(app.Commands, name) {
		valueOf, prefix = name, name+"="
	}
	words, _, err := split(app.Commands, before)
	if err != nil {
		return nil
	}
	if len(words) > 0 && words[0] == "help" {
		words = words[1:]
	}
	reached := &cli.Command{Subcommands: app.Commands, Flags: app.Flags}
	for ; len(words) > 0 && len(reached.Subcommands) > 0; words = words[1:] {
		if reached = reached.Command(words[0]); reached == nil {
			return nil
		}
	}

	var candidates []string
	switch {
	case valueOf != "":
		placeholder, usage := describeFlag(findFlag(append([]*cli.Command{reached}, app.Commands...), valueOf))
		switch placeholder {
		case "FOLDER":
			return []string{":folders"}
		case "FILE", "BINARY":
			return []string{":files"}
		}
		for _, choice := range choices(usage) {
			candidates = append(candidates, prefix+choice)
		}
	case strings.HasPrefix(current, "-"):
		for _, flag := range append(slices.Clone(reached.Flags), cli.HelpFlag) {
			placeholder, usage := describeFlag(flag)
			name := "--" + flag.Names()[0]
			if placeholder != "" {
				name += "="
			}
			candidates = append(candidates, name+"\t"+usage)
		}
	default:
		for _, command := range reached.Subcommands {
			candidates = append(candidates, command.Name+"\t"+command.Usage)
		}
	}
	return slices.DeleteFunc(candidates, func(candidate string) bool { return !strings.HasPrefix(candidate, current) })
}

func lacksValue(commands []*cli.Command, arg string) bool {
	_, takesValue := findFlag(commands, arg).(*cli.StringFlag)
	return takesValue && strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=")
}

// describeFlag reads a flag's usage as the help does: backquotes mark the name of its value. A switch has none.
func describeFlag(flag cli.Flag) (placeholder, usage string) {
	documented := flag.(cli.DocGenerationFlag)
	parts := strings.SplitN(documented.GetUsage(), "`", 3)
	switch {
	case !documented.TakesValue():
		return "", documented.GetUsage()
	case len(parts) < 3:
		return "VALUE", documented.GetUsage()
	}
	return parts[1], strings.Join(parts, "")
}

// enumeration matches "table, json or csv" at the start of a usage, or after its colon.
var enumeration = regexp.MustCompile(`(?:^|: )((?:[a-z_]+, )*[a-z_]+ or [a-z_]+)(?:$|[,;]| \()`)

// choices returns the values that a flag's usage lists, so that the help and the completion cannot disagree.
func choices(usage string) []string {
	match := enumeration.FindStringSubmatch(usage)
	if match == nil {
		return nil
	}
	return list(strings.Replace(match[1], " or ", ",", 1))
}
