package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"
)

// template is a booted process from which others are forked. That takes milliseconds, and they share most of its memory.
// It stays until its last child has ended, since it alone can reap them.
type template struct {
	process *process
	booted  booted
	// forked carries the answer to the one request that forking allows at a time. It is closed when the process has ended.
	forked  chan int
	forking sync.Mutex

	mu       sync.Mutex
	children map[int]*process
	// pending is the child that is being forked.
	pending *process
	retired bool
}

// promote turns a booted process into a template. If it says why it cannot be one, it remains fit for jobs.
func promote(ctx context.Context, proc *process, result booted) (t *template, refusal string, err error) {
	rep, death := proc.ask(ctx, bootTimeout, request{Op: "template"})
	if death != nil {
		return nil, "", fmt.Errorf("prepare PHP for forking: %w", death)
	}
	if rep.Note != "" {
		return nil, rep.Note, nil
	}
	return &template{process: proc, booted: result, forked: make(chan int, 1), children: map[int]*process{}}, "", nil
}

// listen passes on what the template reports, and returns when it and all its children have ended.
func (t *template) listen() {
	for {
		rep, err := readReply(t.process.reader)
		if err != nil || rep.Died != nil {
			break
		}
		t.mu.Lock()
		if child := t.children[rep.Exited]; child != nil {
			delete(t.children, rep.Exited)
			child.markExited(describeStatus(syscall.WaitStatus(rep.Status)))
		} else if rep.Forked != 0 && t.pending != nil {
			if rep.Forked > 0 {
				t.pending.pid, t.children[rep.Forked] = rep.Forked, t.pending
			}
			t.pending = nil
			t.forked <- rep.Forked
		}
		t.endIfDone()
		t.mu.Unlock()
	}

	t.mu.Lock()
	t.retired = true
	orphans := t.children
	t.children = nil
	t.mu.Unlock()
	close(t.forked)
	var watchers sync.WaitGroup
	for _, child := range orphans {
		watchers.Go(child.watchOrphan)
	}
	t.process.stop()
	watchers.Wait()
}

// retire lets the template end once it has no children.
func (t *template) retire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retired = true
	t.endIfDone()
}

func (t *template) endIfDone() {
	if t.retired && len(t.children) == 0 && t.pending == nil {
		_ = t.process.requests.Close()
	}
}

var errRetired = errors.New("the template has ended")

// fork returns a new process that has opened its own database connection.
func (t *template) fork(ctx context.Context) (*process, error) {
	// An abstract socket, which leaves no file. Anyone on the machine may connect to it, so accept checks who did.
	name := "queuety-worker-" + rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: "@" + name})
	if err != nil {
		return nil, fmt.Errorf("listen for a forked PHP process: %w", err)
	}
	defer listener.Close()

	child := &process{opts: t.process.opts, output: t.process.output, exited: make(chan struct{}), isFork: true}
	if err := t.request(child, name); err != nil {
		return nil, err
	}
	ctx, cancel := withLimit(ctx, bootTimeout)
	defer cancel()
	conn, err := accept(ctx, listener, child)
	if err != nil {
		child.kill()
		return nil, fmt.Errorf("a forked PHP process did not report: %w", err)
	}
	child.connect(conn, conn)
	if _, death := child.receive(ctx); death != nil {
		child.stop()
		return nil, death
	}
	child.setLifetime(t.booted)
	return child, nil
}

func (t *template) request(child *process, address string) error {
	t.forking.Lock()
	defer t.forking.Unlock()
	t.mu.Lock()
	retired := t.retired
	if !retired {
		t.pending = child
	}
	t.mu.Unlock()
	if retired {
		return errRetired
	}
	defer time.AfterFunc(exitGrace, t.process.kill).Stop()
	_ = writeRequest(t.process.writer, request{Op: "fork", Address: address}) // if it is gone, forked is closed
	if pid, alive := <-t.forked; !alive {
		return errRetired
	} else if pid < 0 {
		return errors.New("PHP cannot fork: the machine or the user is out of processes or memory")
	}
	return nil
}

func accept(ctx context.Context, listener *net.UnixListener, child *process) (*net.UnixConn, error) {
	for ctx.Err() == nil && !child.hasExited() {
		_ = listener.SetDeadline(time.Now().Add(100 * time.Millisecond))
		if conn, err := listener.AcceptUnix(); err == nil && peerPID(conn) == child.pid {
			return conn, nil
		} else if err == nil {
			_ = conn.Close()
		}
	}
	if child.hasExited() {
		return nil, errors.New(child.status)
	}
	return nil, context.Cause(ctx)
}

// describeStatus has the words of os.ProcessState.
func describeStatus(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "signal: " + status.Signal().String()
	}
	return fmt.Sprintf("exit status %d", status.ExitStatus())
}
