package app

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
)

func reorderForProgram(args []string) ([]string, error) {
	return reorder(&cli.App{Name: "queuety-worker", Commands: new(program).commands()}, args)
}

func TestReorder(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"work":                                  "work --",
		"--path /site work --once":              "work --path=/site --once --",
		"dispatch mail --queue q --delay=5":     "dispatch --queue=q --delay=5 -- mail",
		"--queue status work":                   "work --queue=status --",
		"--once work":                           "work --once --",
		"work -queue q":                         "work -queue=q --",
		"dispatch --payload - mail":             "dispatch --payload=- -- mail",
		"dispatch mail --delay -5":              "dispatch --delay=-5 -- mail",
		"dispatch --payload a=b mail":           "dispatch --payload=a=b -- mail",
		"dispatch --queue= mail":                "dispatch --queue= -- mail",
		"dispatch -- --odd --quiet":             "dispatch -- --odd --quiet",
		"dispatch help":                         "dispatch -- help",
		"limit --quiet set mail -1 --url u 60s": "limit set --quiet --url=u -- mail -1 60s",

		"":                     "--help",
		"help":                 "--help",
		"help limit":           "limit --help",
		"-h limit set":         "limit set --help",
		"dispatch mail --help": "dispatch --help",

		"--version":             "--version",
		"version":               "--version",
		"work --version":        "--version",
		"dispatch version":      "dispatch -- version",
		"dispatch -- --version": "dispatch -- --version",
	} {
		got, err := reorderForProgram(strings.Fields(line))
		require.NoError(t, err, line)
		assert.Equal(t, strings.Fields(want), got, line)
	}
}

func TestReorderKeepsValuesWhole(t *testing.T) {
	t.Parallel()
	got, err := reorderForProgram([]string{"dispatch", "--payload", `{"a": "--b c"}`, "--queue", "", ""})
	require.NoError(t, err)
	assert.Equal(t, []string{"dispatch", `--payload={"a": "--b c"}`, "--queue=", "--", ""}, got)
}

func TestReorderRefuses(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"limit":               "the command is missing; choose from: limit list, limit set, limit unset",
		"help absent":         `unknown command "absent"`,
		"work --absent value": "unknown flag --absent;",
		"work ---once":        "unknown flag ---once;",
		"work --format=json":  "unknown flag --format; see `queuety-worker work --help`",
		"work --queue -- q":   "--queue needs a value",
	} {
		_, err := reorderForProgram(strings.Fields(line))
		require.ErrorContains(t, err, want, line)
	}
}

// The command line is split before its command is known, so a name must be of one kind everywhere.
func TestAFlagTakesAValueInAllCommandsOrInNone(t *testing.T) {
	t.Parallel()
	all := new(program).commands()
	var check func([]*cli.Command)
	check = func(commands []*cli.Command) {
		for _, command := range commands {
			for _, flag := range command.Flags {
				name := "--" + flag.Names()[0]
				assert.IsType(t, findFlag(all, name), flag, "%s %s", command.Name, name)
			}
			check(command.Subcommands)
		}
	}
	check(all)
}
