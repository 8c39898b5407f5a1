package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// slots runs tasks in the order in which they were added, a fixed number at once.
// A slot is a goroutine only while it has work.
type slots struct {
	size int
	run  func(queued)
	busy sync.WaitGroup
	// wake is signalled when a claim may have become worthwhile.
	wake chan struct{}
	// phpSlots is how many of the slots PHP may use, and phpLoad that of the tasks which have not finished.
	phpSlots, phpLoad atomic.Int64

	mu           sync.Mutex
	waiting      []queued
	waitingTime  time.Duration
	waitingBytes int64
	// slow is how many of the running tasks are not known to be quick.
	running, slow int
	// wakeEarly asks for a signal when half of the prefetched work is done, and not only when a slot is idle.
	wakeEarly bool
}

type queued struct {
	Task
	set    *Set
	weight Weight
	since  time.Time
}

func newSlots(size int, run func(queued)) *slots {
	s := &slots{size: size, run: run, wake: make(chan struct{}, 1)}
	s.phpSlots.Store(int64(size))
	return s
}

func (s *slots) add(set *Set, tasks []Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, task := range tasks {
		weight := task.Weight()
		s.phpLoad.Add(weight.PHP)
		s.waiting = append(s.waiting, queued{task, set, weight, now})
		s.waitingTime, s.waitingBytes = s.waitingTime+weight.duration, s.waitingBytes+weight.Bytes
	}
	for s.running < s.size && len(s.waiting) > 0 {
		first := s.next()
		s.busy.Go(func() {
			for task := first; task.Task != nil; task = s.swap(task) {
				s.run(task)
			}
		})
	}
}

// next moves the first waiting task to a slot.
func (s *slots) next() queued {
	task := s.waiting[0]
	s.waiting[0], s.waiting = queued{}, s.waiting[1:]
	s.waitingTime, s.waitingBytes = s.waitingTime-task.weight.duration, s.waitingBytes-task.weight.Bytes
	s.running++
	if task.weight.duration == 0 {
		s.slow++
	}
	return task
}

// swap takes a finished task out of its slot, and returns the next for it, if one waits.
func (s *slots) swap(finished queued) (next queued) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	if finished.weight.duration == 0 {
		s.slow--
	}
	if len(s.waiting) > 0 {
		next = s.next()
	}
	if next.Task == nil || (s.wakeEarly && s.halfEmpty()) {
		s.wakeEarly = false
		s.wakeClaimer()
	}
	return next
}

func (s *slots) wakeClaimer() {
	timing.Wake(s.wake)
}

func (s *slots) prefetchBudget() time.Duration {
	return time.Duration(s.size-s.slow) * prefetchTime
}

func (s *slots) halfEmpty() bool {
	return len(s.waiting) <= prefetchTasks/2 && s.waitingTime < s.prefetchBudget()/2 && s.waitingBytes <= prefetchBytes/2
}

// worthClaiming reports whether there is room enough for a transaction. If not, wake will be signalled when there is.
func (s *slots) worthClaiming(needsSlot bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	worthIt := s.running < s.size || (!needsSlot && s.halfEmpty())
	s.wakeEarly = s.wakeEarly || (!worthIt && !needsSlot)
	return worthIt
}

func (s *slots) room() Room {
	s.mu.Lock()
	defer s.mu.Unlock()
	php := int64(math.MaxInt64)
	if most := s.phpSlots.Load(); most < int64(s.size) {
		php = most*WholeSlot - s.phpLoad.Load()
	}
	return Room{
		Idle: s.size - s.running, Empty: s.running == 0, PHP: php, freeing: max(s.running-s.slow-len(s.waiting), 0),
		tasks: max(prefetchTasks-len(s.waiting), 0), time: s.prefetchBudget() - s.waitingTime, bytes: prefetchBytes - s.waitingBytes,
	}
}

// withdraw removes and returns the waiting tasks, if the first has waited for at least patience.
func (s *slots) withdraw(patience time.Duration) (withdrawn []queued) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) > 0 && time.Since(s.waiting[0].since) >= patience {
		withdrawn, s.waiting, s.waitingTime, s.waitingBytes = s.waiting, nil, 0, 0
	}
	return withdrawn
}
