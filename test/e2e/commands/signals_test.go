package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// shellJob is a command in a process group of its own, as a shell starts it.
type shellJob struct {
	env  *harness.Env
	pid  int
	log  string
	done chan error
}

func startShellJob(env *harness.Env, args ...string) *shellJob {
	env.T.Helper()
	log, err := os.CreateTemp(env.T.TempDir(), "")
	require.NoError(env.T, err)
	defer log.Close()
	cmd := env.Command(args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(env.T, cmd.Start())

	job := &shellJob{env: env, pid: cmd.Process.Pid, log: log.Name(), done: make(chan error, 1)}
	go func() { job.done <- cmd.Wait() }()
	return job
}

func (j *shellJob) printed() string {
	printed, err := os.ReadFile(j.log)
	require.NoError(j.env.T, err)
	return string(printed)
}

func (j *shellJob) signalGroup(signal syscall.Signal) {
	require.NoError(j.env.T, syscall.Kill(-j.pid, signal))
}

func (j *shellJob) requireCleanExit() {
	j.env.T.Helper()
	j.env.WaitFor("the command to end", func() bool { return len(j.done) > 0 })
	require.NoError(j.env.T, <-j.done, j.printed())
}

func TestSignalToTheGroupLetsRunningJobsFinish(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command string
		signal  syscall.Signal
	}{
		"SIGTERM to work": {"work", syscall.SIGTERM},
		"Ctrl-C to work":  {"work", syscall.SIGINT},
		"Ctrl-C to flush": {"flush", syscall.SIGINT},
	} {
		t.Run(name, func(t *testing.T) {
			if c.signal == syscall.SIGINT {
				rigtest.Slow(t)
			}
			t.Parallel()
			env := harness.WithSite(t, rig.SiteOptions{})
			// Quick jobs come first, so that the worker claims ahead and has some to hand back.
			env.AddMany(200, phpHandler, `{}`)
			env.AddMany(200, "go", `{}`)
			running := []int64{env.Add(phpHandler, `{"tag":"held","until":"end"}`), env.Add("go", `{"tag":"held","until":"end"}`)}
			env.AddMany(300, "go", `{"tag":"rest"}`)

			job := startShellJob(env, c.command, "--workers=2")
			env.WaitFor("both slots to be held", func() bool { return strings.Count(strings.Join(env.Tags(), " "), "held") == 2 })
			job.signalGroup(c.signal)
			env.WaitFor("the signal to be noticed", func() bool { return strings.Contains(job.printed(), "stopping") })
			started := len(env.Trace())
			env.Release("end")
			job.requireCleanExit()

			for _, id := range running {
				assert.Equal(t, []string{"started", "completed"}, env.Events(id))
			}
			assert.Len(t, env.Trace(), started, "no job starts after the signal")
			assert.Equal(t, started, env.Count("completed"))
			assert.Equal(t, 702-started,
				env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND attempts = 0 AND reserved_at IS NULL"))
			assert.Equal(t, 2*started, env.Int("SELECT COUNT(*) FROM wp_queuety_logs"))
			for _, mark := range env.Trace() {
				require.ErrorIs(t, syscall.Kill(mark.Pid, 0), syscall.ESRCH, "no process is left")
			}
		})
	}
}

func TestCtrlCDuringTheBootEndsPHP(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "mu-plugins", "slow.php"), `<?php Plain\act(['until' => 'never']);`)
	id := env.Add(phpHandler, `{}`)

	job := startShellJob(env, "work")
	booting := env.WaitForMarks(1)[0]
	job.signalGroup(syscall.SIGINT)
	job.requireCleanExit()

	require.ErrorIs(t, syscall.Kill(booting.Pid, 0), syscall.ESRCH)
	assert.Zero(t, env.Job(id).Attempts)
}

// In `work 2>&1 | tee log`, Ctrl-C ends tee first, and the worker's next line goes to a broken pipe.
func TestCtrlCInAPipelineLetsRunningJobsFinish(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	id := env.Add("go", `{"until":"end","sleep_ms":300}`)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	cmd := env.Command("work")
	cmd.Stdout, cmd.Stderr = writer, writer
	require.NoError(t, cmd.Start())
	env.WaitForMarks(1)

	require.NoError(t, reader.Close())
	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	env.Release("end")

	require.NoError(t, cmd.Wait())
	assert.Equal(t, "completed", env.Job(id).Status)
}
