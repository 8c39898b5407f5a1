package app

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompletion(t *testing.T) {
	t.Parallel()
	app := new(program).commandLine()
	for typed, want := range map[string]string{
		"flu":                                  "flush",
		"limit ":                               "list set unset",
		"help limit u":                         "unset",
		"--path limit flu":                     "flush",
		"--path=/site limit --url u --quiet s": "set",
		"--ver":                                "--version",
		"work --queu":                          "--queue=",
		"work --no-":                           "--no-fork",
		"work --payl":                          "",
		"dispatch mail --payl":                 "--payload=",
		"work --path=/va":                      ":folders",
		"work --path ":                         ":folders",
		"--tls-ca=":                            ":files",
		"status --format=":                     "--format=table --format=json --format=csv",
		"status --format j":                    "json",
		"dispatch --priority ":                 "low normal high urgent",
		"dispatch --delay ":                    "",
		"dispatch --payload=":                  "",
		"dispatch path ":                       "",
		"dispatch -- --":                       "",
		"absent ":                              "",
		"--absent ":                            "",
	} {
		var answer strings.Builder
		require.NoError(t, answerShell(app, strings.NewReader(strings.ReplaceAll(typed+" ", " ", "\x00")), &answer))
		var got []string
		for line := range strings.Lines(answer.String()) {
			got = append(got, strings.Fields(line)[0])
		}
		assert.Equal(t, want, strings.Join(got, " "), "%q", typed)
	}
}

func TestCompletionRefusesANameThatAShellWouldSplit(t *testing.T) {
	t.Parallel()
	require.ErrorContains(t, printCompletionScript("bash", "my worker (1)"), `"my worker (1)" cannot be completed`)
}
