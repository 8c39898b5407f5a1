package app

import (
	"io"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"
)

type manualCommand struct {
	Name, Arguments, Usage, Description string
	Flags                               []manualFlag
}

type manualFlag struct {
	Name, Placeholder, Usage string
}

// roffEscaper keeps commands fit to be copied from the page: roff would print these characters as typographic ones.
var roffEscaper = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n", "\n.br\n\\&")

// writeManual writes the man page. The library's own repeats the common flags under each command, and has no examples.
func writeManual(app *cli.App, out io.Writer) error {
	page, err := template.New("manual.roff").Funcs(template.FuncMap{"roff": roffEscaper.Replace}).ParseFS(templates, "templates/manual.roff")
	if err != nil {
		return err
	}
	return page.Execute(out, map[string]any{
		"App": app, "Version": workerVersion(), "Flags": manualFlags(app.Flags), "Commands": manualCommands(app, "", app.Commands),
	})
}

func manualCommands(app *cli.App, group string, commands []*cli.Command) []manualCommand {
	var entries []manualCommand
	for _, command := range commands {
		if len(command.Subcommands) > 0 {
			entries = append(entries, manualCommands(app, group+command.Name+" ", command.Subcommands)...)
			continue
		}
		own := slices.DeleteFunc(manualFlags(command.Flags), func(flag manualFlag) bool { return slices.Contains(manualFlags(app.Flags), flag) })
		entries = append(entries, manualCommand{
			Name: group + command.Name, Arguments: command.ArgsUsage, Description: command.Description, Flags: own,
			Usage: strings.ToUpper(command.Usage[:1]) + command.Usage[1:],
		})
	}
	return entries
}

func manualFlags(flags []cli.Flag) []manualFlag {
	var entries []manualFlag
	for _, flag := range flags {
		placeholder, usage := describeFlag(flag)
		entries = append(entries, manualFlag{Name: flag.Names()[0], Placeholder: placeholder, Usage: usage})
	}
	return entries
}
