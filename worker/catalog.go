package worker

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

const (
	// descriptionMaxAge is how long a PHP handler's config() is believed, since it may read options.
	descriptionMaxAge = 5 * time.Second
	// goHandlersMaxAge is how long the list of the fleet's Go handlers is believed.
	goHandlersMaxAge = time.Second
	// describePatience is how long the claiming waits for a description before it steps over the handler's jobs.
	// A serial worker waits longer, to keep the order.
	describePatience       = 100 * time.Millisecond
	serialDescribePatience = 10 * time.Second
	// siteRest is how long PHP jobs are left pending after PHP has failed to start.
	siteRest = 2 * time.Second
)

// handler is a handler that this worker can run.
type handler struct {
	attempt.Handler
	runner attempt.Runner
	native bool
	pace   *pace
	// round and describedAt say when a PHP handler was last described.
	round       int
	describedAt time.Time
}

// complete applies a Go handler's group and cost to a job that was dispatched, from PHP, without them.
func (h *handler) complete(need rows.Need) rows.Need {
	if h.native && need.Group == "" {
		need.Group, need.GroupLimit = h.Defaults.Group, h.Defaults.GroupLimit
	}
	if h.native && need.Cost == 1 && h.Defaults.Cost > 0 {
		need.Cost = int64(h.Defaults.Cost)
	}
	return need
}

// catalog says who runs a job, and with which settings.
type catalog struct {
	store     *wpdb.Store
	admission *limiter.Admission
	site      attempt.Site
	native    map[string]*handler
	php       map[string]*handler
	describer *describer
	serial    bool
	round     int
	// unanswered reports that jobs were stepped over in this round for want of a description.
	unanswered bool
	// generation is that of the code which the descriptions are of.
	generation int

	// fleetGo are the Go handlers of all workers, which PHP must leave alone.
	fleetGo     map[string]bool
	fleetReadAt time.Time
	siteFailure error
	siteRetryAt time.Time
}

func newCatalog(ctx context.Context, store *wpdb.Store, admission *limiter.Admission, opts options.Worker) (*catalog, error) {
	c := &catalog{
		store: store, admission: admission, site: opts.Site, describer: newDescriber(ctx, opts.Site), serial: opts.Slots == 1,
		native: map[string]*handler{}, php: map[string]*handler{},
	}
	for _, name := range opts.GoHandlers {
		described, err := opts.Go.Describe(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("describe %s: %w", name, err)
		}
		c.native[name] = &handler{Handler: described, runner: opts.Go, native: true, pace: &pace{}}
	}
	return c, nil
}

// beginRound tells the limiter of the limits that are known without looking at any job.
func (c *catalog) beginRound(ctx context.Context) error {
	c.round++
	c.unanswered = false
	for _, h := range c.native {
		if err := c.admission.Declare(ctx, h.Handler); err != nil {
			return err
		}
	}
	if c.site == nil {
		return nil
	}
	if generation := c.site.Generation(); generation != c.generation {
		c.generation, c.siteRetryAt = generation, time.Time{}
		clear(c.php)
		clear(c.describer.open)
	}
	maps.DeleteFunc(c.php, func(_ string, h *handler) bool { return time.Since(h.describedAt) > time.Hour })
	// An answer that no job came back for would be out of date by the time one does.
	maps.DeleteFunc(c.describer.open, func(_ string, q *question) bool {
		return q.isAnswered() && time.Since(q.answeredAt) > q.keepFor
	})
	return c.admission.DeclareBoot(ctx, c.site.BootLimits())
}

// lookup returns the handler of that name, or nil if its jobs are not ours to run now.
// Where the answer needs a PHP process and mayAsk is false, it reports that it cannot tell.
func (c *catalog) lookup(ctx context.Context, name string, mayAsk bool) (h *handler, canTell bool, err error) {
	if h := c.native[name]; h != nil || c.site == nil {
		return h, true, nil
	}
	if isGo, err := c.servedByGo(ctx, name, goHandlersMaxAge); isGo || err != nil || time.Now().Before(c.siteRetryAt) {
		return nil, true, err
	}
	if q := c.describer.collect(name); q != nil {
		return c.learn(ctx, q)
	}

	h = c.php[name]
	isOpen := c.describer.open[name] != nil
	switch {
	// An unknown name is asked about again in each round: running a job can register an alias.
	case h != nil && (h.round == c.round || (h.Found && time.Since(h.describedAt) < descriptionMaxAge)):
		return h, true, nil
	case h != nil && h.Found && time.Since(h.describedAt) < 2*descriptionMaxAge && !c.serial:
		if !isOpen {
			c.describer.ask(name)
		}
		return h, true, nil
	case isOpen:
		c.unanswered = true
		return nil, true, nil
	case !mayAsk:
		return nil, false, nil
	}

	patience := describePatience
	if c.serial {
		patience = serialDescribePatience
	}
	q := c.describer.ask(name)
	select {
	case <-q.answered:
		return c.learn(ctx, c.describer.collect(name))
	case <-time.After(patience):
		// Other jobs now take the slots, and this handler would starve if its answer were gone when one is next free.
		q.keepFor = time.Hour
		c.unanswered = true
		return nil, true, nil
	}
}

// learn is lookup's answer once PHP has given its own.
func (c *catalog) learn(ctx context.Context, q *question) (h *handler, canTell bool, err error) {
	name := q.handler.Name
	if q.err != nil {
		if c.describer.ctx.Err() == nil {
			c.siteFailed(q.err)
		}
		return nil, true, nil
	}
	if q.handler.Found {
		err = c.admission.Declare(ctx, q.handler)
	} else if isGo, err := c.servedByGo(ctx, name, 0); isGo || err != nil {
		// A Go worker may have started since we last looked, and an attempt is at stake.
		return nil, true, err
	}
	if err != nil {
		return nil, true, err
	}
	h = &handler{Handler: q.handler, runner: c.site, pace: &pace{}, round: c.round, describedAt: q.answeredAt}
	if old := c.php[name]; old != nil {
		h.pace = old.pace
	}
	c.php[name] = h
	return h, true, nil
}

func (c *catalog) servedByGo(ctx context.Context, name string, maxAge time.Duration) (bool, error) {
	if time.Since(c.fleetReadAt) >= maxAge {
		names, err := c.store.GoHandlers(ctx)
		if err != nil {
			return false, err
		}
		c.fleetGo, c.fleetReadAt = names, time.Now()
	}
	return c.fleetGo[name], nil
}

// siteFailed leaves PHP jobs pending for a while, so that a site that cannot boot spends no attempts.
func (c *catalog) siteFailed(err error) {
	c.siteFailure, c.siteRetryAt = err, time.Now().Add(siteRest)
}
