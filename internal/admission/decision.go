// Package admission makes the one decision on a job: start, or wait for this reason until about then.
// It enforces rate limits, quotas, concurrency groups and cost budgets across a fleet, for any source of work.
package admission

import (
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// A rule returns the meter that a job counts against, or nil if it does not apply to the job.
// With a meter it says whether the job fits, and what the job waits for if it does not.
type rule func(a *Admission, need rows.Need) (m *meter, fits bool, wait Wait)

// jobRules are those that every job must pass, each in a file of its own. Groups come last: a blocked job
// is looked at again when its first wait is over, and each of many groups would cause that for nothing.
var jobRules = []rule{rateLimit, queueBudget, groupBudget, groupLimit}

// Reason names a kind of wait, also for scripts.
type Reason string

// Wait is why one rule holds a job.
type Wait struct {
	Reason Reason
	// Need is the part of the job's need that is not met. All jobs that have it wait alike.
	Need rows.Need
	// For is about how long the wait lasts. It is zero where that is up to running jobs, or to a person.
	For time.Duration
	// AtLeast is how long it is sure to last, unless a person changes the rules or the tables. It is often zero.
	AtLeast time.Duration
	// IsMalformed reports a limit or a quota that allows nothing until it is mended.
	IsMalformed bool
	// Describe returns what the job waits for, as a phrase, and a sentence with the figures.
	Describe func() (subject, sentence string)
}

// Decision is whether a job may start.
type Decision struct {
	// Waits is empty if it may.
	Waits []Wait

	meters  []*meter
	charges []rows.Charge
	// probed are the buckets that are in an outage.
	probed []rows.Bucket
	cost   int64
	rate   rows.Rule
}

// Decide is the one place that says whether a job may start. It goes by the counts as last read, so that
// stepping over a job costs no query. After [Admission.Verify] its answer is exact.
//
// Jobs must come in their order, since one that has to wait for a quota closes its key for the rest of the round.
func (a *Admission) Decide(need rows.Need, charges ...rows.Charge) Decision {
	d := Decision{cost: need.Cost, charges: charges, Waits: a.quotaStops(need.Handler)}
	if d.rate, _ = a.limits.ruleFor(need.Handler); a.hooks != nil {
		d.Waits = append(a.hookStops(need.Handler), d.Waits...)
	}
	for _, check := range a.rules {
		m, fits, wait := check(a, need)
		if m == nil {
			continue
		}
		if !slices.Contains(d.meters, m) {
			d.meters = append(d.meters, m)
		}
		if !fits || m.failed || a.Contended() {
			m.wanted = m.wanted || len(d.Waits) == 0
			d.Waits = append(d.Waits, wait)
		}
	}
	// Quotas have no meters: a job may count against several, and each has any number of keys.
	a.decideQuotas(&d, need)
	return d
}

// WaitsAtLeast is how long the job is sure to wait.
func (d Decision) WaitsAtLeast() (longest time.Duration) {
	for _, wait := range d.Waits {
		longest = max(longest, wait.AtLeast)
	}
	return longest
}

// Charges are those that were given, and that of a handler's probe. The claim must store them.
func (d Decision) Charges() []rows.Charge {
	return d.charges
}

// Probes reports that the job is the one that is tried in a bucket's outage.
func (d Decision) Probes(bucket rows.Bucket) bool {
	return slices.Contains(d.probed, bucket)
}

// Counted reports whether the job counts against any rule.
func (d Decision) Counted() bool {
	return len(d.meters)+len(d.charges) > 0
}

// OnlyWindows reports whether it counts against nothing but the windows of quotas.
func (d Decision) OnlyWindows() bool {
	return len(d.meters) == 0 && !d.FreesOnEnd()
}

// RateLimited reports whether one of those rules is a rate limit.
func (d Decision) RateLimited() bool {
	return !d.rate.Limit.IsZero()
}

// FreesOnEnd reports whether the job's end makes room at once, as in a group or a budget.
func (d Decision) FreesOnEnd() bool {
	return slices.ContainsFunc(d.meters, func(m *meter) bool { return !m.outlastsJobs() }) ||
		slices.ContainsFunc(d.charges, func(c rows.Charge) bool { return c.Quota.Concurrent > 0 })
}

// Covers reports whether the decision stands in view of a limit that only the job's middleware could tell.
// If not, the job has to be admitted again.
func (d Decision) Covers(middleware policy.Limit) bool {
	return middleware.IsZero() || middleware == d.rate.Limit ||
		(d.RateLimited() && slices.Index(rows.Precedence, d.rate.Source) < slices.Index(rows.Precedence, rows.FromMiddleware))
}
