package bridge

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/internal/watch"
)

// pipeGrace is how long the pipes of a dead process are still read. A child of its own may hold them open for ever.
const pipeGrace = 200 * time.Millisecond

// process is one PHP process. One goroutine uses it at a time.
type process struct {
	opts     Options
	code     *watch.Code
	pid      int
	requests pipe
	writer   *bufio.Writer
	replies  pipe
	reader   *bufio.Scanner
	// output is shared by a fork server and its forks.
	output *output
	// parent is nil unless it was forked.
	parent *forkServer
	// orphaned is set when the server that forked it has died.
	orphaned atomic.Bool
	// exited is closed when the process has been reaped, and status then says how it ended.
	exited chan struct{}
	status string
	// ending keeps the end of a fork from overtaking its connection.
	ending sync.Mutex

	lifetime
	// The rest belongs to the goroutine that has it, and to the pool while it is idle.
	info *site.Info
	// version is the site's part of attempt.Handler.Version, and described the last handler that it has described.
	version   string
	described attempt.Handler
	// lookedAt is when the files were last looked at before its boot.
	lookedAt, pingedAt time.Time
	jobs               int
	// hasRun reports a job or a hook, and so perhaps deferred work. returned are the jobs that wait for that, and holds their attempt.Job.Hold.
	hasRun   bool
	returned []returned
	holds    map[string]func(attempt.Signal)
	// hear takes the reports on the event or action at hand.
	hear func(json.RawMessage)
	// done is set when it has served as planned, and spent when it has broken.
	done, spent bool
	// abandoned is set when its job was stopped, and isLost when it has gone without a last word.
	abandoned, isLost bool
	cacheIsFull       bool
}

// pipe is one end of a pipe, or a socket.
type pipe interface {
	io.ReadWriteCloser
	syscall.Conn
	SetDeadline(time.Time) error
}

// lateReader also reads what came before a pipe's deadline when the worker comes after it, as on a machine that has stalled.
type lateReader struct{ pipe }

func (r lateReader) Read(into []byte) (int, error) {
	n, err := r.pipe.Read(into)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if raw, rawErr := r.SyscallConn(); rawErr == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), into) }) // the descriptor never blocks
	}
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (p *process) connect(requests, replies pipe) {
	p.ending.Lock()
	defer p.ending.Unlock()
	p.requests, p.writer, p.replies, p.reader = requests, bufio.NewWriter(requests), replies, newReplyReader(lateReader{replies})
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

// start starts PHP, which then waits to be told which site to boot, or to fork.
func (p *process) start(isParent bool) error {
	childIn, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childIn.Close()
	replies, childOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, requests.Close())
	}
	defer childOut.Close()

	p.output = &output{log: p.opts.Log}
	p.connect(requests, replies)
	cmd := exec.Command(p.opts.PHP, arguments(isParent)...) //nolint:noctx // ended by stop and kill
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "QUEUETY_WORKER_DSN=") })
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(program()), p.output, p.output
	cmd.ExtraFiles = []*os.File{childIn, childOut}
	cmd.SysProcAttr = childAttributes(isParent)
	cmd.WaitDelay = pipeGrace

	started := make(chan error)
	go p.own(cmd, started)
	if err := <-started; err != nil {
		return cannotRun(errors.Join(err, requests.Close(), replies.Close()))
	}
	return nil
}

// opcacheSettings have forks share what any of them has compiled, and see each change that a file's time shows.
var opcacheSettings = []string{
	"opcache.enable_cli=1", "opcache.preload=", "opcache.restrict_api=",
	// A fork takes its parent's start for now, so no time between two checks would ever pass.
	"opcache.validate_timestamps=1", "opcache.revalidate_freq=0", "opcache.file_update_protection=2",
	// Or it would remember where a link led.
	"opcache.revalidate_path=1",
	// Files would outlast the parent, and with them what package watch has found to be stale.
	"opcache.file_cache=", "opcache.file_cache_only=0",
	// Room for a network of large sites. What is not used takes no memory.
	"opcache.memory_consumption=512", "opcache.interned_strings_buffer=32", "opcache.max_accelerated_files=30000",
}

func arguments(isParent bool) (args []string) {
	// The statistics tell whether a job used the database. An aborted request is what PHP takes a failed echo for.
	settings := []string{"mysqlnd.collect_statistics=1", "ignore_user_abort=1"}
	if isParent {
		settings = append(settings, opcacheSettings...)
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
	return timing.IsClosed(p.exited)
}
