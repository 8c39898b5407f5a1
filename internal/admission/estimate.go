package admission

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Estimate is when a limit or a quota has room for a job, if those before it take their places first and need no time to run.
// Nothing but a change to them or to the rules makes it sooner.
type Estimate struct {
	Reason  Reason
	Subject string
	// Ahead counts the jobs before it that share the subject.
	Ahead int
	In    time.Duration
}

// Line is the due jobs that come before a job.
type Line interface {
	// CountOfHandler counts those that have its handler.
	CountOfHandler(ctx context.Context) (int, error)
	// Each visits them, with their payloads as JSON.
	Each(ctx context.Context, visit func(*rows.Stored)) error
}

// Earliest returns the latest estimate of a job's limit and quotas, which is zero if it has room or is the first in line.
func Earliest(
	ctx context.Context, db *database.DB, handler string, payload []byte, declared []rows.Rule, quotas []QuotaRule, line Line,
) (latest Estimate, err error) {
	a := newInquiry(db)
	if err := a.readLimits(ctx, declared); err != nil {
		return latest, err
	}
	if err := a.readQuotas(ctx, quotas); err != nil {
		return latest, err
	}
	consider := func(e Estimate) {
		if e.Ahead > 0 && e.In > latest.In {
			latest = e
		}
	}
	if err = a.estimateRate(ctx, handler, line, consider); err == nil {
		err = a.estimateQuotas(ctx, handler, payload, line, consider)
	}
	return latest, err
}

func (a *Admission) estimateRate(ctx context.Context, handler string, line Line, consider func(Estimate)) error {
	rule, limited := a.limits.ruleFor(handler)
	if !limited || rule.Limit.Malformed != "" {
		return nil
	}
	ahead, err := line.CountOfHandler(ctx)
	m, runs := a.rateMeter(rule)
	if ahead == 0 || err != nil {
		return err
	} else if err := m.read(ctx, a.db); err != nil {
		return err
	}
	for _, w := range runs {
		first := w.wait(runs.running() + ahead%w.limit.Max)
		consider(Estimate{"rate_limit", "the rate limit of " + w.limit.String(), ahead, afterWindows(first, int64(ahead/w.limit.Max), w.limit.Window)})
	}
	return nil
}

func (a *Admission) estimateQuotas(ctx context.Context, handler string, payload []byte, line Line, consider func(Estimate)) error {
	own, _ := a.Charges(handler, payload) // a job that is to be buried has none
	if len(own) == 0 {
		return nil
	}
	totals := make([][]int64, len(own))
	add := func(i int, units int64) {
		if n := len(totals[i]); n > 0 {
			units += totals[i][n-1]
		}
		totals[i] = append(totals[i], units)
	}
	err := line.Each(ctx, func(other *rows.Stored) {
		charges, _ := a.Charges(other.Need.Handler, other.Payload)
		for _, charge := range charges {
			if i := slices.IndexFunc(own, func(c rows.Charge) bool { return c.Bucket == charge.Bucket }); i >= 0 {
				add(i, charge.Units)
			}
		}
	})
	for i := range own {
		add(i, own[i].Units)
		own[i].Units = totals[i][len(totals[i])-1]
	}
	if err == nil {
		err = a.tallies.read(ctx, a.db, own, inquirySteps)
	}
	for i, charge := range own {
		in := a.tallies.of(charge.Bucket).lastStart(charge.Quota.Windows, totals[i])
		consider(Estimate{"quota", "the " + heldSubject(charge), len(totals[i]) - 1, in})
	}
	return err
}

// lastStart plays a line of jobs through the key's windows, and returns when the last starts. totals are the running sum of their units.
func (t *tally) lastStart(windows []policy.Window, totals []int64) time.Duration {
	starts, start := make([]time.Duration, 0, len(totals)), t.Hold.Left()
	for _, total := range totals {
		for _, w := range windows {
			// A job fits when the excess has left: first what is used now, and then the units of the line's own jobs.
			if ofLine := total - w.Max; ofLine > 0 {
				if i, _ := slices.BinarySearch(totals, ofLine); i < len(starts) {
					start = max(start, afterWindows(starts[i], 1, w.Length))
				}
			} else if excess, _ := t.excess(w, total); excess > 0 {
				start = max(start, t.freesIn(w, excess))
			}
		}
		starts = append(starts, start)
	}
	return start
}

// afterWindows stops short of what a Duration cannot hold.
func afterWindows(first time.Duration, windows int64, length time.Duration) time.Duration {
	return first + time.Duration(min(windows, (math.MaxInt64/2-int64(first))/int64(length)))*length
}
