package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// slots runs each source's tasks in the order in which they were added, as many at once as share.go allows it.
// A slot is a goroutine only while it has work.
type slots struct {
	size int
	run  func(queued)
	busy sync.WaitGroup
	// wake is signalled when a claim may have become worthwhile.
	wake chan struct{}
	// phpSlots is how many of the slots PHP may use, phpExtra how many of the extra ones, and phpLoad that of the tasks which have not finished.
	phpSlots, phpExtra, phpLoad atomic.Int64
	hasExtra                    atomic.Bool

	mu      sync.Mutex
	running int
}

// line is one source's tasks. The mutex of the slots guards it.
type line struct {
	waiting      []queued
	waitingTime  time.Duration
	waitingBytes int64
	// slow is how many of the running tasks are not known to be quick.
	running, slow int
	// wakeEarly asks for a signal when half of the prefetched work is done, and not only when a slot is idle.
	wakeEarly bool
	share
}

type queued struct {
	Task
	member *member
	weight Weight
	since  time.Time
}

func newSlots(size int, run func(queued)) *slots {
	s := &slots{size: size, run: run, wake: make(chan struct{}, 1)}
	s.phpSlots.Store(int64(size))
	return s
}

// add leaves it to the next division to start the tasks.
func (s *slots) add(m *member, tasks []Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, task := range tasks {
		weight := task.Weight()
		s.phpLoad.Add(weight.PHP)
		m.waiting = append(m.waiting, queued{task, m, weight, now})
		m.waitingTime, m.waitingBytes = m.waitingTime+weight.duration, m.waitingBytes+weight.Bytes
	}
	m.freed = max(m.freed-len(tasks), 0)
}

// fill starts the waiting tasks that there are slots for.
func (s *slots) fill(l *line) {
	for len(l.waiting) > 0 && s.idleFor(l) > 0 {
		first := s.next(l)
		s.busy.Go(func() {
			for task := first; task.Task != nil; task = s.swap(task) {
				s.run(task)
			}
		})
	}
}

// next moves the first waiting task to a slot. The line's time must have been counted up to now.
func (s *slots) next(l *line) queued {
	task := l.waiting[0]
	l.waiting[0], l.waiting = queued{}, l.waiting[1:]
	l.waitingTime, l.waitingBytes = l.waitingTime-task.weight.duration, l.waitingBytes-task.weight.Bytes
	s.running++
	l.running++
	if task.weight.duration == 0 {
		l.slow++
	}
	if s.running <= s.size && s.phpRoom() >= 0 {
		l.waitsSince, l.isStarved = time.Time{}, false
	}
	return task
}

// swap takes a finished task out of its slot, and returns the next of its source, if one waits and may have the slot.
func (s *slots) swap(finished queued) (next queued) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, now := &finished.member.line, time.Now()
	l.countTime(now)
	s.running--
	l.running--
	if finished.weight.duration == 0 {
		l.slow--
	}
	// A source that has lost its turn keeps one slot for what it has prefetched, which is sooner run than handed back.
	if len(l.waiting) > 0 && l.running < max(l.allowed, 1) {
		next = s.next(l)
	} else if l.freed++; l.freed == 1 {
		l.freedAt = now
	}
	if next.Task == nil || (l.wakeEarly && l.halfEmpty()) {
		l.wakeEarly = false
		s.wakeClaimer()
	}
	return next
}

func (s *slots) wakeClaimer() {
	timing.Wake(s.wake)
}

func (l *line) prefetchBudget() time.Duration {
	return time.Duration(l.allowed-l.slow) * prefetchTime
}

func (l *line) halfEmpty() bool {
	return len(l.waiting) <= prefetchTasks/2 && l.waitingTime < l.prefetchBudget()/2 && l.waitingBytes <= prefetchBytes/2
}

// idleFor returns how many more tasks a source may start now.
func (s *slots) idleFor(l *line) int {
	idle := s.size - s.running
	if idle <= 0 && l.running == 0 && l.isStarved {
		idle = min(idle+ExtraSlots, 1)
	}
	return max(min(idle, l.allowed-l.running), 0)
}

// phpRoom is the load that PHP can still take without an extra slot.
func (s *slots) phpRoom() int64 {
	if most := s.phpSlots.Load(); most < int64(s.size) {
		return most*WholeSlot - s.phpLoad.Load()
	}
	return math.MaxInt64
}

// worthClaiming reports whether a source has room enough for a transaction. If not, wake will be signalled when it has.
// One that others keep from the slots is asked without room too, until it says that it needs one.
func (s *slots) worthClaiming(l *line, needsSlot bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	worthIt := s.idleFor(l) > 0 || (!needsSlot && (l.halfEmpty() || (l.allowed < s.size && len(l.waiting) == 0)))
	l.wakeEarly = l.wakeEarly || (!worthIt && !needsSlot)
	return worthIt
}

func (s *slots) room(l *line) Room {
	s.mu.Lock()
	defer s.mu.Unlock()
	php := s.phpRoom()
	if l.isStarved && l.running == 0 && (php <= 0 || s.running >= s.size) {
		php = min((s.phpSlots.Load()+min(s.phpExtra.Load(), ExtraSlots))*WholeSlot-s.phpLoad.Load(), WholeSlot)
	}
	return Room{
		Idle: s.idleFor(l), Empty: s.running == 0, Own: l.running + len(l.waiting), PHP: php,
		freeing: max(min(l.running, l.allowed)-l.slow-len(l.waiting), 0),
		tasks:   max(prefetchTasks-len(l.waiting), 0), time: l.prefetchBudget() - l.waitingTime, bytes: prefetchBytes - l.waitingBytes,
	}
}

// withdraw removes and returns a source's waiting tasks, if the first has waited for at least patience.
func (s *slots) withdraw(l *line, patience time.Duration) (withdrawn []queued) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(l.waiting) > 0 && time.Since(l.waiting[0].since) >= patience {
		withdrawn, l.waiting, l.waitingTime, l.waitingBytes = l.waiting, nil, 0, 0
	}
	return withdrawn
}
