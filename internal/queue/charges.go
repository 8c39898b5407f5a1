package queue

import (
	"math"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// knownCharges remembers what pending jobs take from their quotas, since only their payloads can tell.
// It serves the finding alone: a claim works the charges out again.
type knownCharges struct {
	byID    map[int64]knownCharge
	edition int
	since   time.Time
}

type knownCharge struct {
	// dueAt tells the job from most that take its id after a truncation.
	dueAt   int64
	charges []rows.Charge
}

// refreshCharges forgets them when the quotas change, and now and then, for the jobs that others have taken or edited.
func (r *round) refreshCharges() (changed bool) {
	known, edition := &r.known, r.admission.QuotaEdition()
	if changed = known.edition != edition; changed {
		r.backlog.Forget(math.MaxInt)
	}
	if changed || time.Since(known.since) > chargesMaxAge || len(known.byID) > mostCharges {
		*known = knownCharges{byID: map[int64]knownCharge{}, edition: edition, since: time.Now()}
	}
	return changed
}

// Preview implements backlog.Picker.
func (r *round) Preview(page []rows.Stored) {
	r.page = page
}

// chargesOf returns none for a job that is to be buried. With one payload it reads those of the page's next jobs.
func (r *round) chargesOf(row *rows.Stored) []rows.Charge {
	if _, byPayload := r.admission.QuotasOf(row.Need.Handler); !byPayload {
		return r.measure(row.Need.Handler, nil)
	}
	isKnown := func(row *rows.Stored) bool {
		known, found := r.known.byID[row.ID]
		return found && known.dueAt == row.DueAt
	}
	if isKnown(row) {
		return r.known.byID[row.ID].charges
	}

	ids := []int64{row.ID}
	for len(r.page) > 0 && len(ids) < database.LongestList {
		next := &r.page[0]
		if _, byPayload := r.admission.QuotasOf(next.Need.Handler); byPayload && next.ID > row.ID && !isKnown(next) {
			ids = append(ids, next.ID)
		}
		r.page = r.page[1:]
	}
	delete(r.known.byID, row.ID) // if it has gone, it is picked and then lost like any other
	r.err = r.Store.EachPayload(r.ctx, ids, func(job *rows.Stored) {
		r.known.byID[job.ID] = knownCharge{job.DueAt, r.measure(job.Need.Handler, job.Payload)}
	})
	return r.known.byID[row.ID].charges
}

func (s *Source) measure(handler string, stored []byte) (charges []rows.Charge) {
	if payload, err := jobs.DecodePayload(stored); err == nil {
		charges, _ = s.admission.Charges(handler, payload) // prepare gives the cause
	}
	return charges
}

// mayWaitInLine reports whether a job may be claimed ahead of a free slot. One under a quota
// has to be too quick to be calling anything far away, or it might start long after a 429.
func mayWaitInLine(d admission.Decision, weight engine.Weight) bool {
	return !d.Counted() || (d.OnlyWindows() && weight.Load() <= int64(quotaPrefetchPace))
}
