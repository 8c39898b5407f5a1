package commands_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// onTerminal runs a command on a new pseudo-terminal, and returns all that it wrote there.
func onTerminal(env *harness.Env, args ...string) string {
	t := env.T
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)

	cmd := env.Command(args...)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	require.NoError(t, cmd.Start())
	require.NoError(t, terminal.Close())
	written, err := io.ReadAll(screen)
	require.ErrorIs(t, err, unix.EIO, "how Linux says that the other end has closed")
	require.NoError(t, cmd.Wait(), string(written))
	return string(written)
}

// visibleLines leaves out what was drawn and then erased.
func visibleLines(written string) (lines []string) {
	for line := range strings.SplitSeq(strings.TrimSuffix(written, "\r\n"), "\r\n") {
		drawn := strings.Split(line, "\r\x1b[K")
		lines = append(lines, drawn[len(drawn)-1])
	}
	return lines
}

func TestFlushShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	mail := harness.Columns{"queue": "mail"}
	env.Add("go", `{"fail":"no \u001b[2J luck"}`, mail)
	env.AddMany(2, "go", `{"sleep_ms":150}`, mail)
	env.Add("go", `{}`)

	written := onTerminal(env, "flush", "--queue=mail", "--workers=1")

	assert.Contains(t, written, "Flushing: 0 of 3 jobs")
	assert.Regexp(t, `Flushing: [123] of 3 jobs, 1 failed, \d+ a second`, written)
	assert.NotContains(t, written, "\x1b[2J")
	lines := visibleLines(written)
	require.Len(t, lines, 2, "%q", written)
	assert.Regexp(t, `^\d\d:\d\d:\d\d WARN  job failed  job=`, lines[0])
	assert.Equal(t, "Success: Flushed 3 jobs.", lines[1])

	assert.Empty(t, onTerminal(env, "flush", "--quiet"))
	assert.Equal(t, 3, env.Count("completed"))
}
