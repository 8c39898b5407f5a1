package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// demoCommand gives the demo a temporary folder of its own, which it must leave empty.
func demoCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	// A test's own folder has too long a name for a socket inside it.
	dir, err := os.MkdirTemp("", "demo")
	require.NoError(t, err)
	t.Cleanup(func() {
		left, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		assert.Empty(t, left)
		require.NoError(t, os.RemoveAll(dir))
	})
	cmd := exec.CommandContext(t.Context(), rigtest.Binary(t, "github.com/queuety-worker/queuety-worker/test/demo"))
	// The demo must not follow the settings of a real worker.
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "QUEUETY_WORKER_PATH="+filepath.Join(dir, "real-site"))
	return cmd
}

func TestDemoRunsItsJobsAndCleansUp(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	output, err := demoCommand(t).CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, want := range []string{
		`\$ queuety-worker dispatch resize --payload='\{"file":"cat.jpg","width":640\}'`,
		`Go got \{File:cat.jpg Width:640\}`,
		`1 job of SendEmail waits`,
		`4 +ChargeCard +buried +2 +started failed retried started buried +card declined`,
		`Every job ended as announced`,
	} {
		assert.Regexp(t, want, string(output))
	}
}

func TestDemoCleansUpAfterCtrlC(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	cmd := demoCommand(t)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	require.NoError(t, cmd.Start())

	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), "Dispatched job #1") {
			require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)) // a terminal signals the whole group
		}
	}
	require.EqualError(t, cmd.Wait(), "exit status 1")
	assert.Equal(t, "demo: interrupted\n", stderr.String())
}

func TestCheckRefusesWhatWasNotAnnounced(t *testing.T) {
	t.Parallel()
	got := results{posts: wantPosts[:1]}
	require.ErrorContains(t, got.check(), "there are 0 jobs")

	for i, job := range demoJobs {
		got.jobs = append(got.jobs, jobRow{ID: i + 1, outcome: job.want})
	}
	require.ErrorContains(t, got.check(), "the new posts are")

	got.posts = wantPosts
	require.NoError(t, got.check())

	got.jobs[6].outcome = completed
	require.ErrorContains(t, got.check(), "job 7 ended as")
}
