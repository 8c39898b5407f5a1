package limiter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// rateLimit lets a job start while its handler's limit has a free place.
func rateLimit(a *Admission, need rows.Need) (*meter, bool, Wait) {
	rule, limited := a.limits.ruleFor(need.Handler)
	if !limited {
		return nil, true, Wait{}
	}
	m, runs := a.rateMeter(rule)
	wait := Wait{Reason: "rate_limit", Need: rows.Need{Handler: need.Handler}}
	if err := rule.Limit.Check(rule.Handler); err != nil {
		a.report("jobs wait for their rate limit to be mended", err.Error())
		wait.Describe = func() (string, string) {
			return fmt.Sprintf("the malformed rate limit %s to be mended", rule.Limit), fmt.Sprintf("No job of its handler can run, because %s.", err)
		}
		return m, false, wait
	}

	running, freesIn := runs.running()+m.reserved.Jobs, time.Duration(0)
	w := runs.tightest(running)
	fits := w.free() > m.reserved.Jobs
	if !fits {
		freesIn = w.wait(running)
	}
	wait.For, wait.Describe = freesIn, func() (string, string) {
		return "the rate limit of " + w.limit.String(),
			fmt.Sprintf("The rate limit of %s (source: %s) is full, with %d completed and %d running. A place frees in %d s.",
				w.limit, rule.Source, w.completed(), running, policy.WholeSeconds(freesIn))
	}
	return m, fits, wait
}

func (a *Admission) rateMeter(rule rows.Rule) (*meter, handlerRuns) {
	type key struct {
		handler string
		limit   policy.Limit
	}
	return meterOf(a, key{rows.Fold(rule.Handler), rule.Limit}, func() (runs handlerRuns) {
		for _, part := range rule.Limit.Parts() {
			runs = append(runs, &window{handler: rule.Handler, limit: part, clock: sinceStart})
		}
		return runs
	})
}

// handlerRuns is the counter of a rate limit. It has several windows only for a job with several RateLimited.
type handlerRuns []*window

// tightest returns the window that holds a job longest while that many run, or else the one with the fewest free places.
func (r handlerRuns) tightest(running int) *window {
	reserved := running - r.running()
	return slices.MaxFunc(r, func(a, b *window) int {
		if max(a.free(), b.free()) <= reserved {
			return cmp.Compare(a.wait(running), b.wait(running))
		}
		return cmp.Compare(b.free(), a.free())
	})
}

func (r handlerRuns) read(ctx context.Context, from wpdb.Reader) (err error) {
	for _, w := range r {
		if err == nil && w.limit.Malformed == "" {
			err = w.sync(ctx, from)
		}
	}
	return err
}

func (r handlerRuns) running() int { return len(r[0].running) }

func (r handlerRuns) add(id, _ int64) {
	for _, w := range r {
		w.running = append(w.running, id)
	}
}

func (r handlerRuns) expiry() (holdsPlaces bool, freesIn time.Duration) {
	if r[0].limit.Malformed != "" {
		return false, quietInterval
	}
	return slices.ContainsFunc(r, func(w *window) bool { return w.completed() > 0 }), r.tightest(r.running()).wait(r.running())
}

var start = time.Now()

// sinceStart is a monotonic clock, so that setting the system's clock frees no place.
func sinceStart() time.Duration {
	return time.Since(start)
}
