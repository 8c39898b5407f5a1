package worker

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	// pollInterval is how often an idle worker looks for jobs, with one query.
	pollInterval = 60 * time.Millisecond
	// mostUnwritten stops the claiming when results pile up faster than they can be written.
	mostUnwritten = 1500
	// serialRereads is how many stepped-over jobs a serial worker reads again before each job, in case a handler changed one.
	serialRereads = 200
	// outageLimit is how long flush and --once wait for the database.
	outageLimit = 30 * time.Second
)

// claimer is the state of the claiming loop.
type claimer struct {
	*worker
	last roundResult
	// idleUntil is when to look again after finding nothing, unless a result is written first.
	idleUntil time.Time
	// confirming is set while a flush reads the whole backlog afresh, to be sure that it is done.
	confirming bool
	done       bool
}

func (w *worker) claimUntilDone(ctx context.Context) error {
	c := &claimer{worker: w}
	timer := time.NewTimer(0)
	defer timer.Stop()
	delays := databaseBackoff()
	workedAt := time.Now()

	for ctx.Err() == nil && !c.done {
		pause, err := c.step()
		if siteErr := w.catalog.siteFailure; siteErr != nil {
			if w.opts.Mode != options.Forever {
				return siteErr
			}
			w.log.Error("PHP jobs wait until the site can be started", "error", siteErr)
			w.catalog.siteFailure = nil
		}
		if err == nil {
			delays.Reset()
			workedAt = time.Now()
		} else if w.opts.Mode != options.Forever && time.Since(workedAt) > outageLimit {
			return err
		} else {
			pause = delays.NextBackOff()
			c.idleUntil = time.Now().Add(pause)
			logDatabaseTrouble(w.log, err, pause)
		}
		if pause > 0 {
			timer.Reset(pause)
			select {
			case <-timer.C:
			case <-w.slots.wake:
			case <-w.recorder.settledWake:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// step claims once if there is reason to, and returns how long nothing more is to be done.
// Its queries do not end with the claiming: a claim that is under way must finish, or its rows would be stranded.
func (c *claimer) step() (time.Duration, error) {
	ctx, cancel := context.WithTimeout(c.jobsCtx, queryTimeout)
	defer cancel()

	if settled, err := c.absorbSettled(ctx); err != nil {
		return 0, err
	} else if settled {
		c.idleUntil, c.confirming = time.Time{}, false
	}
	if c.handBack(aheadPatience) {
		c.last.needsSlot = true
	}
	wasQuiet := c.quiet()
	if c.opts.Mode == options.Once && c.totals.Attempts > 0 && wasQuiet {
		c.done = true
		return 0, nil
	}
	if wait := time.Until(c.idleUntil); wait > 0 {
		return wait, nil
	}
	space, worthIt := c.slots.room(c.last.needsSlot)
	if !worthIt || c.unsettled > c.opts.Slots+mostUnwritten || (c.serial() && !wasQuiet) {
		return pollInterval, nil
	}
	if c.serial() {
		space = room{idle: 1}
	}

	if adopted, err := c.adoptCallbacks(ctx); adopted || err != nil {
		return 0, err
	}
	var err error
	if c.last, err = c.round(ctx, space); err != nil {
		return 0, err
	}
	return c.pauseAfterRound(wasQuiet), nil
}

func (c *claimer) pauseAfterRound(wasQuiet bool) time.Duration {
	var pause time.Duration
	switch {
	case c.last.gateBusy && c.last.claimed == 0:
		pause = time.Millisecond + rand.N(4*time.Millisecond)
	case !c.last.exhausted:
	case c.opts.Mode != options.Forever && wasQuiet && c.last.claimed == 0:
		c.done, c.confirming = c.confirming, true
		c.backlog.forget(math.MaxInt)
		c.callbacksLookedAt = time.Time{}
	case c.opts.Mode != options.Forever && c.last.claimed == 0:
		// The end comes as soon as the last slot is free, which no written result need announce.
		return c.admission.NextChance(pollInterval)
	case len(c.backlog.lanes) == 0:
		pause = pollInterval
	default:
		pause = c.admission.NextChance(pollInterval)
	}
	c.idleUntil = time.Now().Add(pause)
	return pause
}

// absorbSettled takes note of the results that have been written, and reports whether there were any.
func (w *worker) absorbSettled(ctx context.Context) (bool, error) {
	settled := w.recorder.takeSettled()
	var errs []error
	for _, t := range settled {
		w.unsettled--
		w.admission.End(t.ticket)
		w.noteEnding(t)
		if t.siteErr != nil {
			w.catalog.siteFailed(t.siteErr)
		}
		if !t.middlewareLimit.IsZero() {
			errs = append(errs, w.admission.Carry(ctx, t.handler.Name, rows.FromMiddleware, t.middlewareLimit))
		}
		if len(t.ending.Callbacks) > 0 && w.opts.Site != nil {
			w.slots.add(&task{callbacks: t.ending.Callbacks})
		}
	}
	if len(settled) > 0 {
		if w.serial() {
			w.backlog.forget(serialRereads)
		}
		if w.opts.Progress != nil {
			w.opts.Progress(w.totals)
		}
	}
	if err := w.backlog.unblock(ctx, w.completed); err != nil {
		return false, err
	}
	w.completed = w.completed[:0]
	return len(settled) > 0, errors.Join(errs...)
}

func (w *worker) noteEnding(t *task) {
	ending, job := &t.ending, t.job
	if ending.Event != rows.HandedBack {
		w.totals.Attempts++
	}
	switch ending.Event {
	case rows.Completed:
		w.completed = append(w.completed, job.ID)
	case rows.LeftToEngine:
		w.completed = append(w.completed, job.ID)
		w.backlog.expect(t.lane, job.ID, 0) // it may have been retried
	case rows.Retried, rows.Snoozed, rows.HandedBack:
		w.backlog.expect(t.lane, job.ID, ending.Delay)
	default:
	}

	if ending.Event == rows.Retried || ending.Event == rows.Buried {
		w.totals.Failures++
	}
	switch {
	case !ending.Applied && ending.Event != rows.LeftToEngine:
		w.log.Warn("result dropped: the job was buried, deleted or recovered while it ran", "job", job.ID, "handler", job.Handler.Name)
	case ending.Event == rows.Retried:
		w.log.Warn("job failed", "job", job.ID, "handler", job.Handler.Name, "attempt", job.Attempt,
			"retry_in", ending.Delay, "error", excerpt(ending.Failure.Message))
	case ending.Event == rows.Buried:
		w.log.Warn("job buried", "job", job.ID, "handler", job.Handler.Name, "attempt", job.Attempt, "error", excerpt(ending.Failure.Message))
	}
}

// excerpt keeps a log line readable. The whole message is in the logs table.
func excerpt(message string) string {
	const longest = 500
	if len(message) > longest {
		return message[:longest] + "…"
	}
	return message
}

// handBack gives up the jobs that have waited at least this long for a slot, and reports whether there were any.
func (w *worker) handBack(patience time.Duration) bool {
	withdrawn := w.slots.withdraw(patience)
	for _, t := range withdrawn {
		w.end(t, attempt.Result{Verdict: attempt.NotStarted}, 0)
	}
	return len(withdrawn) > 0
}
