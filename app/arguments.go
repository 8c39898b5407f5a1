package app

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// reorder puts a command line in the one order that the library reads whole: command, flags, arguments.
// It refuses unknown commands and flags itself, so that the message can say what to do.
func reorder(app *cli.App, args []string) ([]string, error) {
	words, flags, err := split(app.Commands, args)
	if err != nil {
		return nil, err
	}
	if slices.Contains(flags, "--version") || slices.Equal(words, []string{"version"}) {
		return []string{"--version"}, nil
	}
	if len(words) > 0 && words[0] == "help" {
		words, flags = words[1:], []string{"--help"}
	}
	wantsHelp := slices.Contains(flags, "--help") || slices.Contains(flags, "-h")

	var path []string
	current := &cli.Command{Subcommands: app.Commands}
	for len(current.Subcommands) > 0 {
		if wantsHelp && len(words) == 0 || len(args) == 0 {
			return append(path, "--help"), nil
		}
		var names []string
		for _, candidate := range current.Subcommands {
			names = append(names, strings.Join(append(slices.Clone(path), candidate.Name), " "))
		}
		if len(words) == 0 {
			return nil, fmt.Errorf("the command is missing; choose from: %s", strings.Join(names, ", "))
		}
		if current = current.Command(words[0]); current == nil {
			return nil, fmt.Errorf("unknown command %q; choose from: %s", withoutLogin(words[0]), strings.Join(names, ", "))
		}
		path, words = append(path, words[0]), words[1:]
	}
	if wantsHelp {
		return append(path, "--help"), nil
	}
	for _, flag := range flags {
		if findFlag([]*cli.Command{current}, flag) == nil {
			return nil, fmt.Errorf("unknown flag %s; see `%s %s --help`", flagWord(flag), app.Name, strings.Join(path, " "))
		}
	}
	return slices.Concat(path, flags, []string{"--"}, words), nil
}

// split separates the flags, each joined to its value, from the other words.
func split(commands []*cli.Command, args []string) (words, flags []string, err error) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return append(words, args[i+1:]...), flags, nil
		}
		if len(arg) < 2 || arg[0] != '-' || (arg[1] >= '0' && arg[1] <= '9') {
			words = append(words, arg)
			continue
		}
		flag := findFlag(commands, arg)
		if _, takesValue := flag.(*cli.StringFlag); takesValue && !strings.Contains(arg, "=") {
			if i++; i == len(args) || strings.HasPrefix(args[i], "--") {
				return nil, nil, fmt.Errorf("%s needs a value, as in %[1]s=VALUE", arg)
			}
			arg += "=" + args[i]
		} else if _, isSwitch := flag.(*cli.BoolFlag); isSwitch && strings.Contains(arg, "=") {
			name, value, _ := strings.Cut(arg, "=")
			if value, err = parseSwitch(name, value); err != nil {
				return nil, nil, err
			}
			arg = name + "=" + value
		} else if flag == nil && !slices.Contains([]string{"--help", "-h", "--version"}, arg) {
			return nil, nil, fmt.Errorf("unknown flag %s; see `queuety-worker --help`", flagWord(arg))
		}
		flags = append(flags, arg)
	}
	return words, flags, nil
}

// countFlag takes a command line that has been reordered.
func countFlag(ordered []string, name string) (n int) {
	for _, arg := range ordered {
		if arg == "--" {
			break
		} else if strings.HasPrefix(arg, "-") && strings.TrimLeft(flagWord(arg), "-") == name {
			n++
		}
	}
	return n
}

// withoutLogin keeps the password out of a message about a DSN that has lost its flag.
func withoutLogin(word string) string {
	if at := strings.LastIndexByte(word, '@'); at > 0 && strings.Contains(word[:at], ":") {
		return "…" + word[at:]
	}
	return word
}

// flagWord leaves out a flag's value, which may hold a password.
func flagWord(arg string) string {
	word, _, _ := strings.Cut(arg, "=")
	return word
}

func findFlag(commands []*cli.Command, arg string) cli.Flag {
	name := strings.TrimPrefix(strings.TrimPrefix(flagWord(arg), "-"), "-")
	for _, command := range commands {
		for _, flag := range command.Flags {
			if slices.Contains(flag.Names(), name) {
				return flag
			}
		}
		if flag := findFlag(command.Subcommands, arg); flag != nil {
			return flag
		}
	}
	return nil
}
