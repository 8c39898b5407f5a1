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

// forkServer is a booted process from which others are forked. That takes milliseconds, and they share most of its memory.
// It stays until its last child has ended, since it alone can reap them.
type forkServer struct {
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

// promote turns a booted process into a fork server. If it says why it cannot be one, it remains fit for jobs.
func promote(ctx context.Context, proc *process, result booted) (s *forkServer, refusal string, err error) {
	rep, death := proc.ask(ctx, bootTimeout, request{Op: "serve_forks"})
	if death != nil {
		return nil, "", fmt.Errorf("prepare PHP for forking: %w", death)
	}
	if rep.Note != "" {
		return nil, rep.Note, nil
	}
	return &forkServer{process: proc, booted: result, forked: make(chan int, 1), children: map[int]*process{}}, "", nil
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
	s.process.stop()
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

// fork returns a new process, which has no connection yet.
func (s *forkServer) fork(ctx context.Context) (*process, error) {
	// An abstract socket, which leaves no file. Anyone on the machine may connect to it, so accept checks who did.
	name := "queuety-worker-" + rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: "@" + name})
	if err != nil {
		return nil, fmt.Errorf("listen for a forked PHP process: %w", err)
	}
	defer listener.Close()

	child := &process{opts: s.process.opts, output: s.process.output, exited: make(chan struct{}), isFork: true}
	if err := s.request(child, name); err != nil {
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
	child.setLifetime(s.booted)
	return child, nil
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
