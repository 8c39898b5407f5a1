package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/internal/watch"
)

// forkServer is the parent: a PHP process that holds the OPcache and no site.
// It stays until its last child has ended, since it alone can reap them.
type forkServer struct {
	process *process
	began   time.Time
	// forked carries the answer to the one request that forking allows at a time. It is closed when the process has ended.
	forked  chan int
	forking sync.Mutex

	mu       sync.Mutex
	children map[int]*process
	// pending is the child that is being forked.
	pending *process
	retired bool
}

// startForkServer returns none if PHP fails, or says why it cannot fork.
func startForkServer(ctx context.Context, opts Options, code *watch.Code) (s *forkServer, refusal string, err error) {
	proc := &process{opts: opts, code: code, exited: make(chan struct{})}
	if err := proc.start(true); err != nil {
		return nil, "", err
	}
	rep, death := proc.ask(ctx, bootTimeout, request{Op: "serve_forks"})
	if death != nil {
		err = explainBoot(opts, death)
	}
	if death != nil || rep.Note != "" {
		proc.stop()
		return nil, rep.Note, err
	}
	return &forkServer{process: proc, began: time.Now(), forked: make(chan int, 1), children: map[int]*process{}}, "", nil
}

// listen passes on what the fork server reports, and returns when it and all its children have ended.
func (s *forkServer) listen() {
	for {
		rep, err := readReply(s.process.reader)
		if err != nil || rep.Died != nil {
			break
		}
		s.mu.Lock()
		if child := s.children[rep.Exited]; child != nil {
			delete(s.children, rep.Exited)
			child.markExited(describeStatus(syscall.WaitStatus(rep.Status)))
		} else if rep.Forked != 0 && s.pending != nil {
			if rep.Forked > 0 {
				s.pending.pid, s.children[rep.Forked] = rep.Forked, s.pending
			}
			s.pending = nil
			s.forked <- rep.Forked
		}
		s.endIfDone()
		s.mu.Unlock()
	}

	s.mu.Lock()
	s.retired = true
	orphans := s.children
	s.children = nil
	s.mu.Unlock()
	close(s.forked)
	var watchers sync.WaitGroup
	for _, child := range orphans {
		watchers.Go(child.watchOrphan)
	}
	s.forking.Lock() // a request may still be writing
	s.process.stop()
	s.forking.Unlock()
	watchers.Wait()
}

// retire lets the fork server end once it has no children.
func (s *forkServer) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.endIfDone()
}

func (s *forkServer) endIfDone() {
	if s.retired && len(s.children) == 0 && s.pending == nil {
		_ = s.process.requests.Close()
	}
}

var errRetired = errors.New("the fork server has ended")

// fork makes child one of the server's.
func (s *forkServer) fork(ctx context.Context, child *process) error {
	// An abstract socket, which leaves no file. Anyone on the machine may connect to it, so accept checks who did.
	name := "queuety-worker-" + rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: "@" + name})
	if err != nil {
		return fmt.Errorf("listen for a forked PHP process: %w", err)
	}
	defer listener.Close()

	if err := s.request(child, name); err != nil {
		return err
	}
	child.parent, child.output = s, s.process.output
	ctx, cancel := withLimit(ctx, bootTimeout)
	defer cancel()
	conn, err := accept(ctx, listener, child)
	if err != nil {
		child.kill()
		return fmt.Errorf("a forked PHP process did not report: %w", err)
	}
	child.connect(conn, conn)
	return nil
}

func (s *forkServer) request(child *process, address string) error {
	s.forking.Lock()
	defer s.forking.Unlock()
	s.mu.Lock()
	retired := s.retired
	if !retired {
		s.pending = child
	}
	s.mu.Unlock()
	if retired {
		return errRetired
	}
	defer time.AfterFunc(exitGrace, s.process.kill).Stop()
	_ = writeRequest(s.process.writer, request{Op: "fork", Address: address}) // if it is gone, forked is closed
	if pid, alive := <-s.forked; !alive {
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

const orphanPoll = 50 * time.Millisecond

// watchOrphan waits for the end of a fork whose server was killed. It may finish its job,
// but the fork server was what would have ended it with the worker, so a guard takes that over.
func (p *process) watchOrphan() {
	p.orphaned.Store(true)
	for ; isRunning(p.pid); time.Sleep(orphanPoll) {
		if err := p.guard(); err != nil {
			p.opts.Log.Warn("stopping a PHP process that could outlive the worker", "pid", p.pid, "error", err)
			p.kill()
		}
	}
	p.markExited("cause unknown")
}

// guard runs a shell that kills the process's group when its input closes, as it does when the worker dies.
// It returns when either has ended.
func (p *process) guard() error {
	shell := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$1"`, "queuety-worker-guard", strconv.Itoa(p.pid)) //nolint:noctx // ended below
	shell.Env, shell.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := shell.StdinPipe(); err != nil {
		return err
	}
	if err := shell.Start(); err != nil {
		return err
	}
	timing.Until(context.Background(), orphanPoll, func() bool { return !isRunning(p.pid) || !isRunning(shell.Process.Pid) })
	_ = shell.Process.Kill()
	_ = shell.Wait() // it was killed
	return nil
}
