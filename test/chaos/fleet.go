package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

const (
	fleetSize = 3
	slotCount = 6
)

// seat is a place in the fleet: a way to the database, and the latest worker to use it.
type seat struct {
	proxy  *rig.Proxy
	worker atomic.Pointer[worker]
	// busy is held during a fault.
	busy sync.Mutex
}

type worker struct {
	number  int
	process *os.Process
	// dismissed is set before we end it. Any other end is a violation.
	dismissed atomic.Bool
	done      chan struct{}
	// err is set once done is closed.
	err error
}

// startWorker waits until the worker is at work, since one that loses the database before then rightly exits.
func (s *stage) startWorker(ctx context.Context, seat *seat) error {
	s.databaseUp.RLock()
	defer s.databaseUp.RUnlock()

	w := &worker{number: int(s.started.Add(1)), done: make(chan struct{})}
	output, err := os.Create(s.path(fmt.Sprintf("worker-%d.log", w.number)))
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(s.program, "work", fmt.Sprint("--workers=", slotCount), "--allow-root", "--path="+s.site.Dir) //nolint:noctx // ended by stopFleet or kill
	cmd.Stdout, cmd.Stderr = output, output
	// Its own group keeps a terminal's Ctrl-C from it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The caller's own settings could name a real site.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "QUEUETY_WORKER_") }),
		"GORACE=halt_on_error=1",
		"CHAOS_DIR="+s.dir,
		"CHAOS_API=http://"+s.api.Addr,
		fmt.Sprintf("CHAOS_WORKER=%d", w.number),
		fmt.Sprintf("CHAOS_LIMIT=%d/%.0f", rateLimit.Max, rateLimit.Window.Seconds()),
		fmt.Sprintf("CHAOS_QUOTA=api %d/%s %d/%s --per=key --units=units", quota[0].Max, quota[0].Window, quota[1].Max, quota[1].Window),
		fmt.Sprintf("%s=127.0.0.1:%d", hostVariable, seat.proxy.Port))
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start a worker: %w", err)
	}
	w.process = cmd.Process
	seat.worker.Store(w)
	go func() {
		defer close(w.done)
		if w.err = cmd.Wait(); !w.dismissed.Load() {
			s.incident("worker %d ended by itself (%s):\n%s", w.number, cmd.ProcessState, s.lastWords(w))
		}
	}()

	// The first report is part of starting, and the second comes after it.
	beats := map[time.Time]bool{}
	poll(ctx, patience, func() bool {
		var beat time.Time
		if s.db.SQL.GetContext(ctx, &beat, "SELECT beat_at FROM wp_queuety_worker_workers WHERE pid = ?", w.process.Pid) == nil {
			beats[beat] = true
		}
		return len(beats) > 1 || w.hasEnded()
	})
	if len(beats) < 2 {
		return fmt.Errorf("worker %d did not start:\n%s", w.number, s.lastWords(w))
	}
	return nil
}

// stopFleet requires a clean exit of each worker that is still there.
func (s *stage) stopFleet(ctx context.Context) {
	for _, seat := range s.seats {
		w := seat.worker.Load()
		if w.hasEnded() {
			continue
		}
		w.dismissed.Store(true)
		_ = w.process.Signal(syscall.SIGTERM) // if it has just ended, err says how
		if !poll(ctx, patience, w.hasEnded) {
			w.kill()
		}
		if w.err != nil {
			s.incident("worker %d did not stop cleanly (%s):\n%s", w.number, w.err, s.lastWords(w))
		}
	}
}

func (s *stage) lastWords(w *worker) []byte {
	output, _ := os.ReadFile(s.path(fmt.Sprintf("worker-%d.log", w.number))) // it only adds to another complaint
	return output[max(len(output)-4000, 0):]
}

func (w *worker) hasEnded() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *worker) kill() {
	w.dismissed.Store(true)
	_ = w.process.Kill() // it may have ended
	<-w.done
}
