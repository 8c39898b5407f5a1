package queue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/worker"
)

// handler is a handler that this worker can run.
type handler struct {
	attempt.Handler
	runner attempt.Runner
	isGo   bool
	// goDefaults are zero for a PHP handler, whose own are applied as it is dispatched.
	goDefaults attempt.RowDefaults
	pace       *worker.Pace
	// round and describedAt say when a PHP handler was last described.
	round       int
	describedAt time.Time
	// isDoubted reports that it was not found, and that jobs wait for a newer boot to say so.
	isDoubted bool
}

// question is a description that PHP is asked for beside the claiming, because a config() is the site's code and may be slow.
type question struct {
	// answered is closed when handler and err are set.
	answered chan struct{}
	handler  *handler
	err      error
	// overdue reports that jobs were stepped over for it. They would starve if its answer were too old when a slot is next free.
	overdue bool
}

// catalog says who runs a job, and with which settings.
type catalog struct {
	Config
	claiming  context.Context
	admission *limiter.Admission
	inGo, php map[string]*handler
	goLimits  map[string]policy.Limit
	questions map[string]*question
	asking    sync.WaitGroup

	round      int
	declaredAt time.Time
	// unanswered reports that jobs were stepped over in this round for want of a description.
	unanswered bool
	// generation is that of the code which the descriptions are of.
	generation int
	renewal    renewal

	// fleetGo are the Go handlers of all workers, which PHP must leave alone.
	fleetGo     map[string]bool
	fleetReadAt time.Time
	siteFailure error
	siteRetryAt time.Time
}

func newCatalog(claiming context.Context, config Config, admission *limiter.Admission) (*catalog, error) {
	c := &catalog{
		Config: config, claiming: claiming, admission: admission,
		inGo: map[string]*handler{}, php: map[string]*handler{}, goLimits: map[string]policy.Limit{}, questions: map[string]*question{},
	}
	for _, name := range config.GoHandlers {
		described, err := config.Go.Describe(claiming, name)
		if err != nil {
			return nil, fmt.Errorf("describe %s: %w", name, err)
		}
		c.inGo[name] = &handler{Handler: described, runner: config.Go, isGo: true, goDefaults: described.Defaults, pace: &worker.Pace{}}
		c.goLimits[name] = described.Settings.RateLimit
	}
	return c, nil
}

// beginRound tells the limiter of the limits that are known without looking at any job.
func (c *catalog) beginRound(ctx context.Context) error {
	c.round++
	c.unanswered = false
	if time.Since(c.declaredAt) >= lookInterval {
		if err := c.admission.Declare(ctx, rows.FromConfig, c.goLimits); err != nil {
			return err
		}
		for name, h := range c.inGo {
			if err := c.admission.DeclareQuotas(ctx, name, h.Quotas); err != nil {
				return err
			}
		}
		maps.DeleteFunc(c.php, func(_ string, h *handler) bool { return time.Since(h.describedAt) > time.Hour })
		maps.DeleteFunc(c.questions, func(_ string, q *question) bool {
			return q.isAnswered() && time.Since(q.handler.describedAt) > time.Hour
		})
		c.declaredAt = time.Now()
	}
	if c.PHP == nil {
		return nil
	}
	renewed := c.renewal.collect()
	if generation := c.PHP.Generation(); generation != c.generation || renewed {
		c.generation, c.siteRetryAt = generation, time.Time{}
		clear(c.php)
		clear(c.questions)
	}
	return c.admission.Declare(ctx, rows.FromBoot, c.PHP.BootLimits())
}

// lookUp returns the handler of that name, or nil if its jobs are not ours to run now.
// Where the answer needs a PHP process and mayAsk is false, it reports that it does not know.
func (c *catalog) lookUp(ctx context.Context, name string, mayAsk bool) (h *handler, known bool, err error) {
	if h := c.inGo[name]; h != nil || c.PHP == nil {
		return h, true, nil
	}
	if isGo, err := c.servedByGo(ctx, name, lookInterval); isGo || err != nil || time.Now().Before(c.siteRetryAt) {
		return nil, true, err
	}
	q := c.questions[name]
	if q != nil && q.isAnswered() {
		if q.overdue || time.Since(q.handler.describedAt) < descriptionMaxAge {
			return c.learn(ctx, name, q)
		}
		q = nil
	}

	h = c.php[name]
	switch {
	// An unknown name is asked about again in each round that runs its jobs: its config() may work again, and have a limit.
	case h != nil && (h.round == c.round || ((h.Found || h.isDoubted) && time.Since(h.describedAt) < descriptionMaxAge)):
		return h, true, nil
	case h != nil && h.Found && time.Since(h.describedAt) < 2*descriptionMaxAge && c.Slots > 1:
		if q == nil {
			c.ask(name)
		}
		return h, true, nil
	case q != nil:
		c.unanswered = true
		return nil, true, nil
	case !mayAsk:
		return nil, false, nil
	}

	wait := describePatience
	if c.Slots == 1 {
		wait = serialDescribePatience
	}
	select {
	case <-c.ask(name).answered:
		return c.learn(ctx, name, c.questions[name])
	case <-time.After(wait):
		c.questions[name].overdue, c.unanswered = true, true
		return nil, true, nil
	}
}

func (c *catalog) ask(name string) *question {
	q := &question{answered: make(chan struct{}), handler: &handler{runner: c.PHP, pace: &worker.Pace{}}}
	c.questions[name] = q
	c.asking.Go(func() {
		defer close(q.answered)
		q.handler.Handler, q.err = c.PHP.Describe(c.claiming, name)
		q.handler.describedAt = time.Now()
	})
	return q
}

func (q *question) isAnswered() bool {
	select {
	case <-q.answered:
		return true
	default:
		return false
	}
}

// learn is lookUp's answer once PHP has given its own.
func (c *catalog) learn(ctx context.Context, name string, q *question) (h *handler, known bool, err error) {
	delete(c.questions, name)
	h = q.handler
	if q.err != nil {
		if c.claiming.Err() == nil {
			c.siteFailed(q.err)
		}
		return nil, true, nil
	}
	isGo := false
	if h.Found {
		err = cmp.Or(c.admission.Declare(ctx, rows.FromConfig, map[string]policy.Limit{name: h.Settings.RateLimit}),
			c.admission.DeclareQuotas(ctx, name, h.Quotas))
	} else {
		// A Go worker may have started since we last looked, and an attempt is at stake.
		isGo, err = c.servedByGo(ctx, name, 0)
	}
	if isGo || err != nil {
		return nil, true, err
	}
	if old := c.php[name]; old != nil {
		h.pace = old.pace
	}
	h.round, c.php[name] = c.round, h
	return h, true, nil
}

func (c *catalog) servedByGo(ctx context.Context, name string, maxAge time.Duration) (bool, error) {
	if time.Since(c.fleetReadAt) >= maxAge {
		names, err := c.Store.GoHandlers(ctx)
		if err != nil {
			return false, err
		}
		c.fleetGo, c.fleetReadAt = names, time.Now()
	}
	return c.fleetGo[name], nil
}

// siteFailed leaves PHP jobs pending for a while, so that a site that cannot boot spends no attempts.
func (c *catalog) siteFailed(err error) {
	c.siteFailure, c.siteRetryAt = err, time.Now().Add(siteBackoff)
}

// takeFailure returns why the site has failed since the last call, if it has.
func (c *catalog) takeFailure() (err error) {
	err, c.siteFailure = c.siteFailure, nil
	return err
}
