//go:build linux

package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// completions are what is typed, and what a Tab adds to it.
var completions = [][2]string{
	{"flu", "sh "},
	{"--path=site limit u", "nset "},
	{"work --queu", "e="},
	{"work --path=si", "te/"},
	{"work --path si", "te/"},
	{"status --format=j", "son "},
	{`dispatch --payload '{"a": 1}' --dsn=u:p@h mail --uni`, "que "},
	{"work --queue=si", ""},
}

func checkCompletion(t *testing.T, root string) {
	t.Helper()
	shell := func(t *testing.T, name string, args ...string) *exec.Cmd {
		t.Helper()
		vars := []string{"PATH=" + root + "/usr/bin:" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "SHARE=" + root + "/usr/share"}
		cmd := command(t, vars, name, args...)
		require.NoError(t, os.Mkdir(filepath.Join(cmd.Dir, "site"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "sitemap"), nil, 0o644))
		return cmd
	}

	t.Run("bash", func(t *testing.T) {
		// Each line gets a Tab, a mark at the cursor, and a # at its start so that it only enters the history.
		keys := `source "$SHARE/bash-completion/completions/queuety-worker"` + "\n"
		for _, c := range completions {
			keys += "queuety-worker " + c[0] + "\t|\x01#\n"
		}
		bash := shell(t, "setsid", "--wait", "bash", "--norc", "-i") // away from the terminal of whoever runs the tests
		bash.Stdin = strings.NewReader(keys + "history\n")
		history, err := bash.Output()
		require.NoError(t, err)
		for _, c := range completions {
			assert.Contains(t, string(history), "#queuety-worker "+c[0]+c[1]+"|\n")
		}
	})
	t.Run("fish", func(t *testing.T) {
		for _, c := range completions {
			script := `source $SHARE/fish/vendor_completions.d/queuety-worker.fish; complete -C "queuety-worker $argv[1]" | cut -f1`
			words := strings.Fields(c[0] + c[1])
			want := words[len(words)-1]
			if c[1] == "" {
				want = ""
			}
			assert.Equal(t, want, output(t, shell(t, "fish", "--no-config", "-c", script, "--", c[0])), c[0])
		}
	})
	t.Run("zsh syntax", func(t *testing.T) {
		assert.Empty(t, run(t, "zsh", "-n", root+"/usr/share/zsh/vendor-completions/_queuety-worker"))
	})
}
