package engine

import (
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// member is a source in the worker's turns.
type member struct {
	Source
	set *Set
	line
	// These belong to the claiming, which writes idleSince under the set's mutex.
	idleSince time.Time
	// last is its last answer, and underWay a claim that has yet to give the next.
	last     Batch
	underWay *claim
	// done is its last claim, if that found nothing more to do.
	done *claim
}

// claim is one call of [Source.Claim].
type claim struct {
	began time.Time
	// batchesBefore is the worker's count as it began, and hadTasks reports that the set had some.
	batchesBefore int
	hadTasks      bool
	// ended is closed when batch and err are set.
	ended chan struct{}
	batch Batch
	err   error
}

// claim gives a source its turn, and reports whether it has answered. One that keeps the others
// waiting, as on a locked table, goes on beside them, and has its answer taken in a later turn.
func (w *Worker) claim(m *member, members []*member) bool {
	if m.underWay == nil {
		if !w.mayClaim(m, members) || !w.beginClaim(m) {
			return false
		}
		timing.Within(m.underWay.ended, claimPatience)
	}
	if !timing.IsClosed(m.underWay.ended) {
		m.last.NeedsSlot = m.last.NeedsSlot && time.Since(m.underWay.began) < slotPatience // no slot is kept for it for longer
		return false
	}
	w.endClaim(m, members)
	return true
}

func (w *Worker) mayClaim(m *member, members []*member) bool {
	if m.yieldsTo(members) {
		m.last.NeedsSlot = false
		return false
	}
	return w.slots.worthClaiming(&m.line, m.last.NeedsSlot)
}

func (m *member) room() Room {
	return m.set.worker.slots.room(&m.line)
}

// yieldsTo reports that another wants the worker to itself.
func (m *member) yieldsTo(members []*member) bool {
	return !m.last.Alone && slices.ContainsFunc(members, func(other *member) bool { return other.last.Alone })
}

func (w *Worker) beginClaim(m *member) bool {
	s := m.set
	hadTasks := s.tasks.Add(1) > 1
	if s.leaving.Load() || s.claiming.Err() != nil {
		s.tasks.Add(-1)
		m.last.NeedsSlot = false
		return false
	}
	c := &claim{began: time.Now(), batchesBefore: w.batches, hadTasks: hadTasks, ended: make(chan struct{})}
	m.underWay = c
	go func() {
		c.batch, c.err = m.Claim(m.room)
		if close(c.ended); time.Since(c.began) >= claimPatience {
			w.slots.wakeClaimer()
		}
	}()
	return true
}

func (w *Worker) endClaim(m *member, members []*member) {
	s, c, batch := m.set, m.underWay, m.underWay.batch
	defer s.tasks.Add(-1)
	s.tasks.Add(int64(len(batch.Tasks)))
	// While a late claim was under way, others may have got tasks or asked to be alone.
	if m.yieldsTo(members) || (batch.Alone && c.batchesBefore != w.batches) {
		for _, task := range batch.Tasks {
			queued{Task: task, member: m}.finish(s.running, notStarted)
		}
	} else if len(batch.Tasks) > 0 {
		w.slots.add(m, batch.Tasks)
		w.batches++
	}
	if m.last, m.underWay, m.done = batch, nil, nil; batch.Done {
		m.done = c
	}
	if c.err != nil {
		s.fail(c.err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if c.hadTasks || len(batch.Tasks) > 0 || batch.Wait == 0 || batch.NeedsSlot || batch.Alone || batch.Busy {
		m.idleSince = time.Time{}
	} else if m.idleSince.IsZero() {
		m.idleSince = time.Now()
	}
}

// isDone reports that its own sources have all said so, and that no task has come since which could give them more to do.
func (w *Worker) isDone() bool {
	return !slices.ContainsFunc(w.own.members, func(m *member) bool { return m.done == nil || m.done.batchesBefore != w.batches })
}

// handBackAll is for a worker that stops. It also waits for the claims that are under way.
func (w *Worker) handBackAll() {
	members := w.members()
	for _, m := range members {
		w.handBack(m, 0)
	}
	for _, m := range members {
		if m.underWay != nil {
			<-m.underWay.ended
			w.endClaim(m, nil)
			w.handBack(m, 0)
		}
	}
}
