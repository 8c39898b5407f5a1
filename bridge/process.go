package bridge

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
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
	cmd      *exec.Cmd
	requests *os.File
	writer   *bufio.Writer
	replies  *os.File
	reader   *bufio.Scanner
	output   *output
	// exited is closed when the process has been reaped.
	exited chan struct{}

	// spent reports that it must get no more work.
	spent      bool
	memory     int64
	jobsLeft   int
	generation int
	retireAt   time.Time
	pingedAt   time.Time
	idleAt     time.Time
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

	p := &process{
		opts: opts, requests: requests, writer: bufio.NewWriter(requests), replies: replies, reader: newReplyReader(replies),
		output: &output{log: opts.Log}, exited: make(chan struct{}),
	}
	// As under WP-CLI, only the site's own settings limit memory. The statistics tell whether a job used the database.
	p.cmd = exec.Command(opts.PHP, "-d", "memory_limit=-1", "-d", "mysqlnd.collect_statistics=1", "-r", loader) //nolint:noctx // ended by stop and kill
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "QUEUETY_WORKER_DSN=") })
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = bytes.NewReader(program()), p.output, p.output
	p.cmd.ExtraFiles = []*os.File{childIn, childOut}
	p.cmd.SysProcAttr = childAttributes()
	p.cmd.WaitDelay = pipeGrace

	started := make(chan error)
	go p.own(started)
	if err := <-started; err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	return p, nil
}

// own starts the process and waits for it, on one thread: Linux sends the parent-death signal when that thread ends.
func (p *process) own(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	if started <- err; err != nil {
		return
	}
	_ = p.cmd.Wait() // ProcessState says how it ended
	p.output.flush()
	_ = p.replies.SetDeadline(time.Now().Add(pipeGrace))
	_ = p.requests.SetDeadline(time.Now())
	close(p.exited)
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
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
}

// stop lets the process run its shutdown hooks, and waits until it is gone.
func (p *process) stop() {
	_ = p.requests.Close()
	select {
	case <-p.exited:
	case <-time.After(exitGrace):
	case <-p.opts.Abort:
	}
	p.kill()
	<-p.exited
	_ = p.replies.Close()
}

func (p *process) send(req request) error {
	if req.Op != "" {
		p.output.forget()
	}
	err := writeRequest(p.writer, req)
	p.spent = p.spent || err != nil
	return err
}

// deathError is the end of a process that owed a reply.
type deathError struct {
	attempt.Failure
	// interruption is why we killed it, if we did.
	interruption error
}

func (e *deathError) Error() string {
	return e.Message
}

// receive waits for a reply. If ctx ends first, the process is killed.
func (p *process) receive(ctx context.Context) (reply, *deathError) {
	spare := context.AfterFunc(ctx, p.kill)
	rep, err := readReply(p.reader)
	for ; err == nil && rep.Question != nil; rep, err = readReply(p.reader) {
		p.answer(ctx, *rep.Question)
	}
	killed := !spare()
	p.spent, p.memory = p.spent || rep.Spent || killed, rep.Memory
	if rep.Secret != "" || rep.Site != nil {
		p.output.learn(rep.Secret, rep.Site != nil)
	}
	if err == nil && rep.Died == nil {
		p.redact(rep.Failure)
		return rep, nil
	}

	p.spent = true
	death := &deathError{Failure: attempt.Failure{Class: `QueuetyWorker\ProcessDied`}}
	switch {
	case rep.Died != nil:
		// The job is not over until the shutdown hooks are: they can still see its transaction.
		defer context.AfterFunc(ctx, p.kill)()
		p.stop()
		death.Failure = *rep.Died
		death.Trace = cmp.Or(death.Trace, p.output.last())
		p.redact(&death.Failure)
	case killed:
		death.interruption = context.Cause(ctx)
		death.Message = "PHP was stopped: " + death.interruption.Error()
	case errors.Is(err, errProtocol):
		p.kill()
		death.Message = err.Error()
	default:
		p.stop()
		death.Message, death.Trace = fmt.Sprintf("The PHP process died (%s)", p.cmd.ProcessState), p.output.last()
	}
	return rep, death
}

func (p *process) answer(ctx context.Context, question rows.UsageQuery) {
	state, err := p.opts.Usage(ctx, question)
	answer := usage{Registered: !state.Rule.Limit.IsZero(), Limited: state.Full, Seconds: policy.WholeSeconds(state.Wait)}
	if err != nil {
		answer.Error = err.Error()
	}
	_ = p.send(request{Usage: &answer}) // if the process is gone, the next read says so
}

func (p *process) redact(failure *attempt.Failure) {
	if failure != nil {
		failure.Message, failure.Trace = p.output.redact(failure.Message), p.output.redact(failure.Trace)
	}
}

// ask sends a request and waits for its reply, for at most limit if that is above zero.
func (p *process) ask(ctx context.Context, limit time.Duration, req request) (reply, *deathError) {
	ctx, cancel := withLimit(ctx, limit)
	defer cancel()
	_ = p.send(req) // if the process is gone, receive says why
	return p.receive(ctx)
}

// timeoutError ends a context that withLimit made.
type timeoutError struct {
	limit time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("it gave no answer within %s", e.limit)
}

func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, timeoutError{limit})
}
