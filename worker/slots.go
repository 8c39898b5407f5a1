package worker

import (
	"slices"
	"sync"
	"time"
)

// slots runs tasks in the order in which they were added, a fixed number at once.
// A slot is a goroutine only while it has work.
type slots struct {
	size int
	run  func(*task)
	// wake is signalled when the state that the claimer last asked for is reached.
	wake chan struct{}

	mu           sync.Mutex
	waiting      []*task
	waitingTime  time.Duration
	waitingBytes int64
	// running has the time at which each task got its slot.
	running map[*task]time.Time
	// slow is how many of the running tasks are not known to be quick.
	slow int
	// stubborn is how many of them are Go handlers that ignore their contexts. They take up no slot.
	stubborn int
	// wakeEarly asks for a signal when half of the work claimed ahead is done, and not only when a slot is idle.
	wakeEarly bool
}

func newSlots(size int, run func(*task)) *slots {
	return &slots{size: size, run: run, wake: make(chan struct{}, 1), running: map[*task]time.Time{}}
}

func (s *slots) add(tasks ...*task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, t := range tasks {
		t.queuedAt = now
		s.weigh(t, 1)
	}
	s.waiting = append(s.waiting, tasks...)
	for s.idle() > 0 && len(s.waiting) > 0 {
		go s.work(s.next())
	}
}

func (s *slots) idle() int {
	return s.size + s.stubborn - len(s.running)
}

// excuse frees the slot of a running task whose handler does not stop, and reports whether it had not before.
func (s *slots) excuse(t *task) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, running := s.running[t]; !running || t.stubborn {
		return false
	}
	t.stubborn = true
	s.stubborn++
	if len(s.waiting) > 0 {
		go s.work(s.next())
	}
	signal(s.wake)
	return true
}

func (s *slots) weigh(t *task, sign int64) {
	s.waitingTime += time.Duration(sign) * t.forecast.duration
	s.waitingBytes += sign * t.forecast.bytes
}

// next moves the first waiting task to a slot.
func (s *slots) next() *task {
	t := s.waiting[0]
	s.waiting[0], s.waiting = nil, s.waiting[1:]
	s.weigh(t, -1)
	s.running[t] = time.Now()
	if t.forecast.duration == 0 {
		s.slow++
	}
	return t
}

func (s *slots) work(t *task) {
	for t != nil {
		s.run(t)
		t = s.finish(t)
	}
}

func (s *slots) finish(t *task) (next *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, t)
	if t.forecast.duration == 0 {
		s.slow--
	}
	if t.stubborn {
		s.stubborn--
	} else if len(s.waiting) > 0 {
		next = s.next()
	}
	if next == nil || (s.wakeEarly && s.halfEmpty()) {
		s.wakeEarly = false
		signal(s.wake)
	}
	return next
}

// freeing counts the slots that should be idle within claimTime. A task that is far past its forecast is not counted on.
func (s *slots) freeing() int {
	brief, overdue := 0, time.Now().Add(-4*claimTime)
	for t, since := range s.running {
		if t.forecast.duration > 0 && t.forecast.duration < claimTime && since.After(overdue) {
			brief++
		}
	}
	return max(brief-len(s.waiting), 0)
}

func (s *slots) aheadBudget() time.Duration {
	return time.Duration(s.size+s.stubborn-s.slow) * aheadTime
}

func (s *slots) halfEmpty() bool {
	return len(s.waiting) <= aheadJobs/2 && s.waitingTime < s.aheadBudget()/2 && s.waitingBytes <= aheadBytes/2
}

// room reports what may be claimed, and whether it is enough to be worth a transaction.
// If it is not, wake will be signalled when it is.
func (s *slots) room(needsSlot bool) (space room, worthIt bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	space = room{
		idle:       s.idle(),
		freeing:    s.freeing(),
		aheadJobs:  max(aheadJobs-len(s.waiting), 0),
		aheadTime:  s.aheadBudget() - s.waitingTime,
		aheadBytes: aheadBytes - s.waitingBytes,
	}
	worthIt = space.idle > 0 || (!needsSlot && s.halfEmpty())
	s.wakeEarly = !worthIt && !needsSlot
	return space, worthIt
}

// withdraw removes and returns the waiting jobs, if the first has waited for at least patience.
func (s *slots) withdraw(patience time.Duration) []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := slices.IndexFunc(s.waiting, func(t *task) bool { return t.job != nil }); first < 0 || time.Since(s.waiting[first].queuedAt) < patience {
		return nil
	}
	var withdrawn []*task
	s.waiting = slices.DeleteFunc(s.waiting, func(t *task) bool {
		if t.job != nil {
			s.weigh(t, -1)
			withdrawn = append(withdrawn, t)
		}
		return t.job != nil
	})
	return withdrawn
}

func (s *slots) countIdle() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.idle()
}

func (s *slots) count() (running, stubborn int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running), s.stubborn
}

// tasks returns the running tasks and those that wait.
func (s *slots) tasks() []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.waiting)
	for t := range s.running {
		all = append(all, t)
	}
	return all
}

// signal wakes the reader of a channel of capacity 1, without ever blocking.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
