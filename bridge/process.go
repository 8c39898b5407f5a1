package bridge

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

const (
	// exitGrace is how long a process gets for the site's shutdown hooks.
	exitGrace = 10 * time.Second
	// pipeGrace is how long the pipes of a dead process are still read. A child of its own may hold them open for ever.
	pipeGrace = 200 * time.Millisecond
)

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

	// spent reports that it must get no more work.
	spent      bool
	memory     int64
	jobsLeft   int
	generation int
	retireAt   time.Time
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
	// As under WP-CLI, only the site's own settings limit memory. The statistics tell whether a job used the database.
	cmd := exec.Command(opts.PHP, "-d", "memory_limit=-1", "-d", "mysqlnd.collect_statistics=1", "-r", loader) //nolint:noctx // ended by stop and kill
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

// kill ends the process at once, and whatever it has started.
func (p *process) kill() {
	if !p.hasExited() {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // it may not be in that group yet, or any more
	}
}

// stop lets the process run its shutdown hooks, and waits until it is gone.
func (p *process) stop() {
	if socket, ok := p.requests.(*net.UnixConn); ok {
		_ = socket.CloseWrite()
	} else {
		_ = p.requests.Close()
	}
	select {
	case <-p.exited:
	case <-time.After(exitGrace):
	case <-p.opts.Abort:
	}
	p.kill()
	<-p.exited
	_ = p.replies.Close()
}
