package queue

import (
	"math"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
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

// chargesOf returns none for a job that is to be buried.
func (r *round) chargesOf(row *rows.Stored) []rows.Charge {
	if _, byPayload := r.admission.QuotasOf(row.Need.Handler); !byPayload {
		return r.measure(row.Need.Handler, []byte("[]"))
	}
	if len(r.page) > 0 && r.page[0].ID <= row.ID {
		r.err = r.lookAhead(row.ID)
	}
	return r.known.byID[row.ID].charges
}

// lookAhead learns in bulk what the page's next jobs take, from that id on, and whether their keys have room.
func (r *round) lookAhead(from int64) error {
	var ids, unknown []int64
	for ; len(r.page) > 0 && len(ids) < database.LongestList; r.page = r.page[1:] {
		next := &r.page[0]
		if _, byPayload := r.admission.QuotasOf(next.Need.Handler); !byPayload || next.ID < from {
			continue
		}
		ids = append(ids, next.ID)
		if known, found := r.known.byID[next.ID]; !found || known.dueAt != next.DueAt {
			delete(r.known.byID, next.ID) // if it has gone, it is picked and then lost like any other
			unknown = append(unknown, next.ID)
		}
	}
	err := r.Store.EachWithQuotaFields(r.ctx, unknown, func(job *rows.Stored) {
		r.known.byID[job.ID] = knownCharge{job.DueAt, r.measure(job.Need.Handler, job.Payload)}
	})
	r.admission.ReadAhead(r.ctx, func(yield func(rows.Charge) bool) {
		for _, id := range ids {
			for _, charge := range r.known.byID[id].charges {
				if !yield(charge) {
					return
				}
			}
		}
	})
	return err
}

func (s *Source) measure(handler string, fields []byte) (charges []rows.Charge) {
	if fields != nil {
		charges, _ = s.admission.Charges(handler, fields) // its claim gives the cause
	}
	return charges
}

// mayWaitInLine reports whether a job may be claimed ahead of a free slot. One under a quota
// has to be too quick to be calling anything far away, or it might start long after a 429.
func mayWaitInLine(d admission.Decision, weight engine.Weight) bool {
	return !d.Counted() || (d.OnlyWindows() && weight.Load() <= int64(quotaPrefetchPace))
}
