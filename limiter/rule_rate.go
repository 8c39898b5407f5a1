package limiter

import (
	"context"
	"fmt"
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
	fits := runs.free() > m.reserved.Jobs
	if !fits {
		freesIn = runs.wait(running)
	}
	wait.For, wait.Describe = freesIn, func() (string, string) {
		return "the rate limit of " + rule.Limit.String(),
			fmt.Sprintf("The rate limit of %s (source: %s) is full, with %d completed and %d running. A place frees in %d s.",
				rule.Limit, rule.Source, runs.completed(), running, policy.WholeSeconds(freesIn))
	}
	return m, fits, wait
}

func (a *Admission) rateMeter(rule rows.Rule) (*meter, handlerRuns) {
	type key struct {
		handler string
		limit   policy.Limit
	}
	return meterOf(a, key{rows.Fold(rule.Handler), rule.Limit}, func() handlerRuns {
		return handlerRuns{&window{handler: rule.Handler, limit: rule.Limit, clock: sinceStart}}
	})
}

// handlerRuns is the counter of a rate limit.
type handlerRuns struct {
	*window
}

func (r handlerRuns) read(ctx context.Context, from wpdb.Reader) error {
	if r.limit.Malformed != "" {
		return nil
	}
	return r.sync(ctx, from)
}

func (r handlerRuns) running() int    { return len(r.window.running) }
func (r handlerRuns) completed() int  { return min(r.ledger.count(r.clock()), r.limit.Max) }
func (r handlerRuns) add(id, _ int64) { r.window.running = append(r.window.running, id) }

func (r handlerRuns) expiry() (holdsPlaces bool, freesIn time.Duration) {
	if r.limit.Malformed != "" {
		return false, quietInterval
	}
	return r.completed() > 0, r.wait(r.running())
}

var start = time.Now()

// sinceStart is a monotonic clock, so that setting the system's clock frees no place.
func sinceStart() time.Duration {
	return time.Since(start)
}
