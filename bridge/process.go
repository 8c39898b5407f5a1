package bridge

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

// pipeGrace is how long the pipes of a dead process are still read. A child of its own may hold them open for ever.
const pipeGrace = 200 * time.Millisecond

// process is one PHP process. One goroutine uses it at a time.
type process struct {
	opts     options.Bridge
	pid      int
	requests pipe
	writer   *bufio.Writer
	replies  pipe
	reader   *bufio.Scanner
	// output is shared by a fork server and its forks.
	output *output
	isFork bool
	// orphaned is set when the server that forked it has died.
	orphaned atomic.Bool
	// exited is closed when the process has been reaped, and status then says how it ended.
	exited chan struct{}
	status string
	// ending keeps the end of a fork from overtaking its connection.
	ending sync.Mutex

	// abandoned is set when its job was stopped.
	abandoned bool
	// shutdownTime bounds the site's shutdown work, if it is above exitGrace.
	shutdownTime time.Duration

	lifetime
	memory     int64
	generation int
	pingedAt   time.Time
	idleAt     time.Time
	readyAt    time.Time
}

// pipe is one end of a pipe, or a socket.
type pipe interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

func (p *process) connect(requests, replies pipe) {
	p.ending.Lock()
	defer p.ending.Unlock()
	p.requests, p.writer, p.replies, p.reader = requests, bufio.NewWriter(requests), replies, newReplyReader(replies)
	if p.hasExited() {
		p.limitPipes()
	}
}

func (p *process) markExited(status string) {
	p.ending.Lock()
	defer p.ending.Unlock()
	p.status = status
	if p.replies != nil {
		p.limitPipes()
	}
	close(p.exited)
}

func (p *process) limitPipes() {
	_ = p.requests.SetDeadline(time.Now().Add(pipeGrace))
	_ = p.replies.SetDeadline(time.Now().Add(pipeGrace))
}

// startProcess starts PHP, which then waits to be told which site to boot.
func startProcess(opts options.Bridge) (*process, error) {
	childIn, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	replies, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer childOut.Close()

	p := &process{opts: opts, output: &output{log: opts.Log}, exited: make(chan struct{})}
	p.connect(requests, replies)
	cmd := exec.Command(opts.PHP, arguments(opts)...) //nolint:noctx // ended by stop and kill
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "QUEUETY_WORKER_DSN=") })
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(program()), p.output, p.output
	cmd.ExtraFiles = []*os.File{childIn, childOut}
	cmd.SysProcAttr = childAttributes(opts.Fork)
	cmd.WaitDelay = pipeGrace

	started := make(chan error)
	go p.own(cmd, started)
	if err := <-started; err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	return p, nil
}

func arguments(opts options.Bridge) (args []string) {
	// As under WP-CLI, only the site's own settings limit memory. The statistics tell whether a job used the database.
	// An aborted request is what PHP takes a failed echo for.
	settings := []string{"memory_limit=-1", "mysqlnd.collect_statistics=1", "ignore_user_abort=1"}
	if opts.Fork {
		// Forks share what any of them has compiled. A frequency of checks would be counted from the boot, so each include checks.
		settings = append(settings, "opcache.enable_cli=1", "opcache.validate_timestamps=1", "opcache.revalidate_freq=0", "opcache.preload=")
	}
	for _, setting := range settings {
		args = append(args, "-d", setting)
	}
	return append(args, "-r", loader)
}

// own starts the process and waits for it, on one thread: Linux sends the parent-death signal when that thread ends.
func (p *process) own(cmd *exec.Cmd, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	started <- nil
	_ = cmd.Wait() // ProcessState says how it ended
	p.output.flush()
	p.markExited(cmd.ProcessState.String())
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
