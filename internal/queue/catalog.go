package queue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// handler is a handler that this worker can run.
type handler struct {
	attempt.Handler
	runner attempt.Runner
	isGo   bool
	// goDefaults are zero for a PHP handler, whose own are applied as it is dispatched.
	goDefaults attempt.RowDefaults
	pace       *engine.Pace
	// supply is nil for a Go handler. Like pace, it outlasts a description.
	supply *supply
}

// question is a description that PHP is asked for beside the claiming, because a config() is the site's code and may be slow.
type question struct {
	// answered is closed when handler and err are set.
	answered chan struct{}
	handler  attempt.Handler
	err      error
}

// catalog says who runs a job, and with which settings.
type catalog struct {
	Config
	claiming  context.Context
	admission *admission.Admission
	inGo, php map[string]*handler
	goLimits  map[string]policy.Limit
	questions map[string]*question
	asking    sync.WaitGroup

	// budgets are the site's, as the limiter was last told.
	budgets    *admission.Budgets
	declaredAt time.Time
	// unanswered are the handlers whose jobs were stepped over in this round for want of a description.
	unanswered map[string]bool

	// fleetGo are the Go handlers of all workers, which PHP must leave alone.
	fleetGo     map[string]bool
	fleetReadAt time.Time
	// siteFailure is why the site has failed since the last poll, if it has.
	siteFailure error
	siteRetryAt time.Time
}

func newCatalog(claiming context.Context, config Config, admission *admission.Admission) (*catalog, error) {
	c := &catalog{
		Config: config, claiming: claiming, admission: admission,
		inGo: map[string]*handler{}, php: map[string]*handler{}, goLimits: map[string]policy.Limit{}, questions: map[string]*question{},
	}
	for _, name := range config.GoHandlers {
		described, err := config.Go.Describe(claiming, name)
		if err != nil {
			return nil, fmt.Errorf("describe %s: %w", name, err)
		}
		c.inGo[name] = &handler{Handler: described, runner: config.Go, isGo: true, goDefaults: described.Defaults, pace: &engine.Pace{}}
		c.goLimits[name] = described.Settings.RateLimit
	}
	return c, nil
}

// beginRound tells the limiter of the limits that are known without looking at any job.
func (c *catalog) beginRound(ctx context.Context) error {
	c.unanswered = map[string]bool{}
	if time.Since(c.declaredAt) >= lookInterval {
		if err := c.admission.Declare(ctx, rows.FromConfig, c.goLimits); err != nil {
			return err
		}
		for name, h := range c.inGo {
			if err := c.admission.DeclareQuotas(ctx, name, h.Quotas); err != nil {
				return err
			}
		}
		maps.DeleteFunc(c.php, func(_ string, h *handler) bool { return h.supply.jobs == 0 && time.Since(h.DescribedAt) > time.Hour })
		maps.DeleteFunc(c.questions, func(_ string, q *question) bool {
			return timing.IsClosed(q.answered) && time.Since(q.handler.DescribedAt) > time.Hour
		})
		c.declaredAt = time.Now()
	}
	if c.PHP == nil {
		return nil
	}
	info := c.PHP.Info()
	if budgets := (admission.Budgets{Queues: info.Constants.QueueBudgets, Groups: info.Constants.GroupBudgets}); !reflect.DeepEqual(&budgets, c.budgets) {
		if err := c.admission.SetBudgets(ctx, budgets); err != nil {
			return err
		}
		c.budgets = &budgets
	}
	return c.admission.Declare(ctx, rows.FromBoot, info.BootLimits)
}

// lookUp returns the handler of that name, or nil if its jobs are not ours to run now.
// Where the answer needs a PHP process and mayAsk is false, it reports that it does not know.
// An old description will do: the process that gets a job hands it back if it has another.
func (c *catalog) lookUp(ctx context.Context, name string, mayAsk bool) (h *handler, known bool, err error) {
	if h := c.inGo[name]; h != nil || c.PHP == nil {
		return h, true, nil
	}
	if isGo, err := c.servedByGo(ctx, name, lookInterval); isGo || err != nil || time.Now().Before(c.siteRetryAt) {
		return nil, true, err
	}
	q, h := c.questions[name], c.php[name]
	switch {
	case c.unanswered[name]: // or its later jobs would overtake those
		return nil, true, nil
	case q != nil && timing.IsClosed(q.answered):
		return c.takeAnswer(ctx, name)
	case h != nil && c.siteRetryAt.IsZero() && !h.Found:
		// A Go worker may have started since we last looked, and an attempt is at stake.
		if isGo, err := c.servedByGo(ctx, name, linger); isGo || err != nil {
			return nil, true, err
		}
		return h, true, nil
	case h != nil && c.siteRetryAt.IsZero():
		return h, true, nil
	case q != nil:
		c.unanswered[name] = true
		return nil, true, nil
	case !mayAsk:
		return nil, false, nil
	}

	wait := describePatience
	if c.Slots == 1 {
		wait = serialDescribePatience
	}
	if timing.Within(c.ask(name).answered, wait) {
		return c.takeAnswer(ctx, name)
	}
	c.unanswered[name] = true
	return nil, true, nil
}

// refresh has a PHP handler described again now and then while its jobs wait, since its limit may be gone.
func (c *catalog) refresh(h *handler) {
	if !h.isGo && c.questions[h.Name] == nil && time.Since(h.DescribedAt) > attempt.DescriptionMaxAge {
		c.ask(h.Name)
	}
}

func (c *catalog) ask(name string) *question {
	q := &question{answered: make(chan struct{})}
	c.questions[name] = q
	c.asking.Go(func() {
		defer close(q.answered)
		q.handler, q.err = c.PHP.DescribeSince(c.claiming, name, time.Now().Add(-attempt.DescriptionMaxAge))
	})
	return q
}

// takeAnswer is lookUp once PHP has answered.
func (c *catalog) takeAnswer(ctx context.Context, name string) (h *handler, known bool, err error) {
	q := c.questions[name]
	delete(c.questions, name)
	if q.err != nil {
		if c.claiming.Err() == nil {
			c.siteFailed(q.err)
		}
		return nil, true, nil
	}
	c.siteRetryAt = time.Time{}
	if err := c.learn(ctx, q.handler); err != nil {
		return nil, true, err
	}
	return c.lookUp(ctx, name, false)
}

// learn takes a PHP handler's description, unless it has that of a newer boot.
func (c *catalog) learn(ctx context.Context, described attempt.Handler) error {
	name, h := described.Name, &handler{Handler: described, runner: c.PHP, pace: &engine.Pace{}, supply: &supply{}}
	if old := c.php[name]; old != nil && old.BootBegan.After(described.BootBegan) && time.Since(old.DescribedAt) < attempt.DescriptionMaxAge {
		return nil
	} else if old != nil {
		h.pace, h.supply = old.pace, old.supply
	}
	if described.Found {
		if err := cmp.Or(c.admission.Declare(ctx, rows.FromConfig, map[string]policy.Limit{name: h.Settings.RateLimit}),
			c.admission.DeclareQuotas(ctx, name, h.Quotas)); err != nil {
			return err
		}
	}
	c.php[name] = h
	return nil
}

func (c *catalog) servedByGo(ctx context.Context, name string, maxAge time.Duration) (bool, error) {
	if time.Since(c.fleetReadAt) >= maxAge {
		names, err := fleet.GoHandlers(ctx, c.Store.DB)
		if err != nil {
			return false, err
		}
		c.fleetGo, c.fleetReadAt = names, time.Now()
	}
	return c.fleetGo[name], nil
}

// siteFailed leaves PHP jobs pending for a while, so that a site that cannot boot spends no attempts. None is claimed until PHP answers again.
func (c *catalog) siteFailed(err error) {
	c.siteFailure, c.siteRetryAt = err, time.Now().Add(siteBackoff)
}
