package worker

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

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
		if len(t.ending.Callbacks) > 0 && w.opts.Site != nil && !t.keepsCallbacks {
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
		if w.opts.Observer != nil {
			w.opts.Observer.Ended(t.lane.Queue, ending)
		}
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
	case !ending.Applied && job.BelongsToEngine() && ending.Failure.Message != "":
		w.log.Error("a step failed after its row was settled, so its workflow or state machine does not know",
			"job", job.ID, "handler", job.Handler.Name, "error", excerpt(ending.Failure.Message))
	case !ending.Applied && ending.Event != rows.LeftToEngine && ending.Event != rows.HandedBack:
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
		// Or the next claim would be as large, and come back as well.
		t.handler.pace.doubt()
		t.job.Payload = nil
		w.end(t, attempt.Result{Verdict: attempt.NotStarted}, 0)
	}
	return len(withdrawn) > 0
}
