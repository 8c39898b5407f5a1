package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Process is a command that is running. It is killed when the test ends.
type Process struct {
	env            *Env
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{}
}

// Command returns the program with its environment, not yet started.
func (e *Env) Command(args ...string) *exec.Cmd {
	e.T.Helper()
	cmd := exec.CommandContext(e.T.Context(), rigtest.Binary(e.T, e.Program), args...)
	cmd.Dir, cmd.Env = e.Dir, e.Environ()
	return cmd
}

// Environ is the whole environment of a command.
func (e *Env) Environ() []string {
	// The caller's own settings could name a real site.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"PATH", "TMPDIR", "PHPRC", "PHP_INI_SCAN_DIR", "LD_LIBRARY_PATH", "GOCOVERDIR"}, name)
	})
	// The race detector would otherwise sleep for a second at exit.
	return slices.Concat(inherited, []string{"TEST_DIR=" + e.Dir, "QUEUETY_WORKER_ALLOW_ROOT=1", "GORACE=atexit_sleep_ms=0"}, e.Vars)
}

// Start starts a command.
func (e *Env) Start(args ...string) *Process {
	e.T.Helper()
	p := &Process{env: e, cmd: e.Command(args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	require.NoError(e.T, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Result has the exit code
		close(p.done)
	}()
	e.T.Cleanup(func() {
		<-p.done
		require.NotContains(e.T, p.Stderr(), "DATA RACE")
		if e.T.Failed() {
			e.T.Logf("%v printed:\n%.4000s%.8000s", args, p.Stdout(), p.Stderr())
		}
	})
	return p
}

// Run runs a command to its end.
func (e *Env) Run(args ...string) Result {
	e.T.Helper()
	if e.InProcess != nil {
		return e.InProcess(e, args)
	}
	return e.Start(args...).Wait()
}

// MustRun runs a command that must succeed, and returns its standard output.
func (e *Env) MustRun(args ...string) string {
	e.T.Helper()
	result := e.Run(args...)
	require.Zero(e.T, result.Code, "%v: %s", args, result.Stderr)
	return result.Stdout
}

// Decode runs a command that must succeed with --format=json, and decodes its output.
func Decode[T any](e *Env, args ...string) (result T) {
	e.T.Helper()
	require.NoError(e.T, json.Unmarshal([]byte(e.MustRun(append(args, "--format=json")...)), &result))
	return result
}

// Dispatched runs a command that must dispatch a job, and returns its id.
func (e *Env) Dispatched(args ...string) (id int64) {
	e.T.Helper()
	printed := e.MustRun(args...)
	_, err := fmt.Sscanf(printed, "Success: Dispatched job #%d\n", &id)
	require.NoError(e.T, err, printed)
	return id
}

// RequireWorks has flush run a new job of the handler.
func (e *Env) RequireWorks(handler string, flags ...string) {
	e.T.Helper()
	id := e.Add(handler, `{}`)
	e.MustRun(append([]string{"flush", "--workers=1"}, flags...)...)
	require.Equal(e.T, "completed", e.Job(id).Status)
}

// Work starts the command work, and waits until it says that it has.
func (e *Env) Work(flags ...string) *Process {
	e.T.Helper()
	p := e.Start(append([]string{"work"}, flags...)...)
	e.WaitFor("the worker to start", func() bool { return strings.Contains(p.Stdout(), "Starting worker") || p.Exited() })
	require.Contains(e.T, p.Stdout(), "Starting worker", p.Stderr())
	return p
}

// Pid is the process's id.
func (p *Process) Pid() int {
	return p.cmd.Process.Pid
}

// Signal sends a signal.
func (p *Process) Signal(signal syscall.Signal) {
	p.env.T.Helper()
	require.NoError(p.env.T, p.cmd.Process.Signal(signal))
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.env.T.Helper()
	select {
	case <-p.done:
	case <-time.After(rigtest.WaitTimeout):
		p.env.T.Fatal("timed out waiting for the command to end")
	}
	return Result{Code: p.cmd.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
}

// Stop sends SIGTERM, and requires a clean exit.
func (p *Process) Stop() Result {
	p.env.T.Helper()
	p.Signal(syscall.SIGTERM)
	result := p.Wait()
	require.Zero(p.env.T, result.Code, result.Stderr)
	return result
}

// Stdout is what has been printed there so far.
func (p *Process) Stdout() string {
	return p.stdout.String()
}

// Stderr is what has been printed there so far.
func (p *Process) Stderr() string {
	return p.stderr.String()
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
