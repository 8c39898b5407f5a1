package admission

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// An outage is a hold that does not end by itself. When its time is up one job may run, the probe. A failure renews
// the hold for twice as long, and a success ends it. The probe is known by its charge, so a dead worker's is settled like any other.

const (
	// OutageJobs is how many different jobs must fail in a row. An API that fails one call in ten does that once in 100,000.
	OutageJobs = 5
	// firstProbe is short, so that a false alarm costs little.
	firstProbe = time.Second
	// mostTried is nearly a day's probes, and fits the column.
	mostTried = 256
	// giveWayFor is how long a job that has been tried leaves the probe to those that have not. That takes a few rounds.
	giveWayFor = 500 * time.Millisecond
)

// HoldForOutage notes that the last of these jobs has failed after a signal, as the others did. Fewer than OutageJobs can only prolong an outage.
func HoldForOutage(ctx context.Context, db *database.DB, bucket rows.Bucket, signal attempt.Signal, jobs []int64) (began bool, err error) {
	err = changeHold(ctx, db, bucket, func(h *storedHold) {
		if began = !h.IsOutage() && len(jobs) >= OutageJobs; !began && !h.IsOutage() {
			return
		} else if began {
			h.Since, h.Failures = h.now, len(jobs)-1
		}
		tried := append(slices.DeleteFunc(h.Tried, func(id int64) bool { return slices.Contains(jobs, id) }), jobs...)
		h.Tried, h.Failures = tried[max(len(tried)-mostTried, 0):], h.Failures+1
		h.backOff(firstProbe, Cause{By: ByOutage, Status: signal.Status, Host: signal.Host})
	})
	return began, err
}

// EndOutage reports whether there was one. It leaves a hold that an operator or the API has asked for.
func EndOutage(ctx context.Context, db *database.DB, bucket rows.Bucket) (ended bool, err error) {
	err = changeHold(ctx, db, bucket, func(h *storedHold) {
		if ended = h.IsOutage(); ended && (h.By == ByOutage || !h.until.After(h.now)) {
			*h = storedHold{}
		}
		h.Tried, h.Failures = nil, 0
	})
	return ended, err
}

// handlerProbes stands in for a quota, to count the probes of a handler that has none.
var handlerProbes = &rows.Quota{}

// probeCharge returns that of a handler which is in an outage. A quota's key needs none, since its jobs are counted anyway.
func (a *Admission) probeCharge(handler string) []rows.Charge {
	if len(a.quotas.holds) == 0 || a.hooks != nil || !a.quotas.holds[HandlerBucket(handler)].IsOutage() || len(a.quotas.of(handler)) > 0 {
		return nil
	}
	return []rows.Charge{{Quota: handlerProbes, Bucket: HandlerBucket(handler)}}
}

// offer is when this worker first could have run the probe that follows so many failures.
type offer struct {
	failures int
	at       time.Time
}

// giveWay has the probes take turns: first the jobs that have not been tried, and then the one that was tried longest ago.
func (a *Admission) giveWay(need rows.Need, charge rows.Charge) (wait Wait, fits bool) {
	t := a.tallies.of(charge.Bucket)
	place := slices.Index(t.Hold.Tried, need.Job)
	if place < 0 {
		return wait, true
	}
	if t.offer.failures != t.Hold.Failures || t.offer.at.IsZero() {
		t.offer = offer{t.Hold.Failures, time.Now()}
	}
	left := giveWayFor + giveWayFor*time.Duration(place)/time.Duration(len(t.Hold.Tried)) - time.Since(t.offer.at)
	wait = Wait{Reason: "hold", Need: rows.Need{Handler: need.Handler, Job: need.Job}, For: left, Describe: func() (string, string) {
		return "another job to be tried first", "It has been tried in this outage, so other jobs go first."
	}}
	if charge.Quota != handlerProbes {
		wait.Need.Charge = charge
	}
	a.isGivingWay = a.isGivingWay || left > 0
	return wait, left <= 0
}

// ProbeIsNear reports that a job of this round will be tried in a moment, unless another turns up.
func (a *Admission) ProbeIsNear() bool {
	return a.isGivingWay
}
