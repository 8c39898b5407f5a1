package app

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
)

func TestManualHasEveryCommandWithItsFlagsAndExample(t *testing.T) {
	t.Parallel()
	app := new(program).commandLine()
	var page strings.Builder
	require.NoError(t, writeManual(app, &page))
	common, _, _ := strings.Cut(page.String(), ".SH COMMANDS")

	var check func(group string, commands []*cli.Command)
	check = func(group string, commands []*cli.Command) {
		for _, command := range commands {
			if len(command.Subcommands) > 0 {
				check(group+command.Name+" ", command.Subcommands)
				continue
			}
			heading := strings.TrimSpace(group + command.Name + " " + command.ArgsUsage)
			_, section, found := strings.Cut(page.String(), `.SS "`+roffEscaper.Replace(heading)+`"`)
			require.True(t, found, heading)
			section, _, _ = strings.Cut(section, "\n.S")
			assert.Contains(t, section, roffEscaper.Replace(command.Description), heading)
			for _, flag := range command.Flags {
				assert.Contains(t, common+section, `\fB`+roffEscaper.Replace("--"+flag.Names()[0])+`\fR`, heading)
			}
		}
	}
	check("", app.Commands)
}
