package worker

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/limiter"
)

// pick is a job that looked runnable.
type pick struct {
	id       int64
	lane     rows.Lane
	handler  *handler
	forecast forecast
	// hopeful reports a job that needs a slot of its own, picked for one that is about to be free.
	hopeful bool
}

// picker chooses the jobs of one claim.
type picker struct {
	ctx       context.Context // of the one round that a picker lives for
	catalog   *catalog
	admission *limiter.Admission
	room      room
	// hadIdleSlot means that a PHP process can be had for a question.
	hadIdleSlot bool
	// lastAhead is how many jobs the claim before took ahead of a free slot, which is the best guess for this one.
	lastAhead int

	picks []pick
	// needsSlot reports that the next job may not be claimed ahead of a free slot.
	needsSlot bool
	// refused is the last need that was unmet, and unmet why. Jobs that wait tend to come in long runs.
	refused rows.Need
	unmet   *rows.Need
	// lacking are the needs of spans that this round has found unmet.
	lacking map[lack]bool
	err     error
}

func (p *picker) appetite() int {
	if p.err != nil || len(p.picks) == largestBatch {
		return 0
	}
	return min(p.room.idle+p.room.freeing+min(p.room.aheadJobs, 2*max(p.lastAhead, len(p.picks))+8), largestBatch-len(p.picks))
}

func (p *picker) meets(need lack) bool {
	if p.lacking[need] {
		return false
	}
	met := p.canMeet(need.Value())
	p.lacking[need] = !met
	return met
}

func (p *picker) canMeet(need rows.Need) bool {
	if need.Handler != "" {
		h, canTell, err := p.catalog.lookup(p.ctx, need.Handler, p.hadIdleSlot)
		if err != nil {
			p.err = err
			return true // and appetite ends the walk
		}
		if h == nil && canTell {
			return false
		}
	}
	_, unmet := p.admission.Check(need)
	return unmet == nil
}

func (p *picker) offer(lane rows.Lane, job *rows.Pending) (unmet *rows.Need, done bool) {
	if p.unmet != nil && job.Need == p.refused {
		return p.unmet, false
	}
	if p.appetite() == 0 {
		return nil, true
	}
	h, canTell, err := p.catalog.lookup(p.ctx, job.Need.Handler, p.hadIdleSlot)
	if err != nil || !canTell {
		p.err, p.needsSlot = err, true
		return nil, true
	}
	ticket, unmet := limiter.Ticket{}, &rows.Need{Handler: job.Need.Handler}
	if h != nil {
		ticket, unmet = p.admission.Check(h.complete(job.Need))
	}
	if unmet != nil {
		p.refused, p.unmet = job.Need, unmet
		return unmet, false
	}

	weight := h.pace.forecast()
	hopeful := false
	if p.room.idle == 0 {
		isLast := job.Attempts+1 >= h.Settings.Or(rowSettings(job.MaxAttempts)).MaxAttempts
		hopeful = ticket.Constrained() || isLast
		if (hopeful && p.room.freeing == 0) || len(p.picks) >= weight.trust {
			p.needsSlot = true
			return nil, true
		}
	}
	if !p.room.take(weight) {
		// With nothing picked, asking again is pointless until a slot is free.
		p.needsSlot = len(p.picks) == 0
		return nil, true
	}
	p.admission.Reserve(ticket)
	p.picks = append(p.picks, pick{id: job.ID, lane: lane, handler: h, forecast: weight, hopeful: hopeful})
	return nil, false
}
