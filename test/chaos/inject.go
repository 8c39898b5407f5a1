package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

// history is what was done to the fleet, and what was seen to go wrong as it happened.
type history struct {
	mu        sync.Mutex
	injected  map[faultKind]int
	absences  []audit.Absence
	deaths    map[int]time.Duration
	killedPHP map[int]bool
	incidents []audit.Violation
}

func (h *history) note(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *history) incident(format string, args ...any) {
	violation := audit.Violation{Rule: "process", Detail: fmt.Sprintf(format, args...)}
	h.note(func() { h.incidents = append(h.incidents, violation) })
}

// follow injects each fault at its time, and returns when the last is over.
func (s *stage) follow(ctx context.Context, schedule []fault) error {
	return atOnce(ctx, schedule, func(ctx context.Context, f fault) error {
		if err := pause(ctx, f.at-s.now()); err != nil {
			return err
		}
		return s.inject(ctx, f)
	})
}

func (s *stage) inject(ctx context.Context, f fault) error {
	if f.kind == crashDatabase {
		return s.crashDatabase(ctx, f.length)
	}
	seat := s.seats[f.seat]
	seat.busy.Lock()
	defer seat.busy.Unlock()
	w := seat.worker.Load()
	if f.length > 0 {
		s.logf("%s for %s: worker %d", f.kind, f.length, w.number)
	} else {
		s.logf("%s: worker %d", f.kind, w.number)
	}

	switch f.kind {
	case loseCommitReply:
		seat.proxy.LoseNextCommitReply()
		return nil // the proxy counts those that it does lose
	case killPHP, killWorkingPHP, killEndingPHP, killParentPHP:
		if !s.killPHP(ctx, w, f) {
			return nil
		}
	case cutConnections:
		seat.proxy.Cut()
	}
	s.note(func() { s.injected[f.kind]++ })

	switch f.kind {
	case killWorker:
		s.killWorker(ctx, w)
		if err := pause(ctx, f.length); err != nil {
			return err
		}
		return s.startWorker(ctx, seat)
	case freezeWorker, freezeFamily, refuseWorker, silenceNetwork:
		comeBack := s.sendAway(seat, f.kind)
		err := pause(ctx, f.length)
		comeBack()
		if err != nil {
			return err
		}
		return pause(ctx, rest) // the schedule has this gap too, but may be running late
	}
	return nil
}

func (s *stage) crashDatabase(ctx context.Context, length time.Duration) error {
	s.databaseUp.Lock()
	defer s.databaseUp.Unlock()
	s.logf("%s for %s", crashDatabase, length)
	s.note(func() { s.injected[crashDatabase]++ })
	if err := s.server.Crash(); err != nil {
		return err
	}
	if err := pause(ctx, length); err != nil {
		return err
	}
	defer s.logf("the database is back")
	return s.server.Restart(ctx)
}

// sendAway freezes a worker or cuts it off, until the returned function is called.
func (s *stage) sendAway(seat *seat, kind faultKind) (comeBack func()) {
	w := seat.worker.Load()
	absence := audit.Absence{Worker: w.number, From: s.now()}
	var frozen []*os.Process
	switch kind {
	case refuseWorker:
		seat.proxy.Refuse(true)
		seat.proxy.Cut()
	case silenceNetwork:
		seat.proxy.Blackhole(true)
	default:
		frozen = []*os.Process{w.process}
		signalAll(frozen, syscall.SIGSTOP)
		if kind == freezeFamily {
			frozen = append(frozen, descendants(w.process.Pid)...)
			signalAll(frozen, syscall.SIGSTOP)
		}
	}
	return func() {
		seat.proxy.Refuse(false)
		seat.proxy.Blackhole(false)
		signalAll(frozen, syscall.SIGCONT)
		absence.To = s.now()
		s.note(func() { s.absences = append(s.absences, absence) })
	}
}

// killPHP reports whether the worker soon had a process to kill. Those that descend from it may die with it.
func (s *stage) killPHP(ctx context.Context, w *worker, f fault) bool {
	var victim *os.Process
	soon, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	// A process's shutdown work is over sooner than poll looks again.
	timing.Until(soon, 5*time.Millisecond, func() bool {
		fitting := slices.DeleteFunc(descendants(w.process.Pid), func(process *os.Process) bool { return !isTarget(f.kind, w, process.Pid) })
		if len(fitting) == 0 {
			return false
		}
		// Stopped, it can neither end by itself nor fork a process that the list below would miss.
		if chosen := fitting[f.choice%len(fitting)]; chosen.Signal(syscall.SIGSTOP) == nil {
			victim = chosen
		}
		return victim != nil
	})
	if victim == nil {
		return false
	}
	s.note(func() {
		for _, process := range append(descendants(victim.Pid), victim) {
			s.killedPHP[process.Pid] = true
		}
	})
	return victim.Kill() == nil
}

// isTarget knows the titles that php/handlers.php gives its process.
func isTarget(kind faultKind, w *worker, pid int) bool {
	switch kind {
	case killWorkingPHP:
		return hasTitle(pid, "chaos: working")
	case killEndingPHP:
		return hasTitle(pid, "chaos: ending")
	case killParentPHP:
		return status(pid)["PPid"] == strconv.Itoa(w.process.Pid)
	}
	return true
}

// killWorker kills the worker alone, and requires that its PHP processes die with it.
func (s *stage) killWorker(ctx context.Context, w *worker) {
	family := descendants(w.process.Pid)
	s.note(func() { s.deaths[w.number] = s.now() })
	w.kill()
	if !poll(ctx, 10*time.Second, func() bool { return !slices.ContainsFunc(family, isRunning) }) && ctx.Err() == nil {
		s.incident("PHP processes outlived worker %d", w.number)
	}
	signalAll(family, syscall.SIGKILL)
}
