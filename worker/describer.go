package worker

import (
	"context"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// describer asks PHP about handlers beside the claiming, because a config() is the site's code and may be slow.
type describer struct {
	site   attempt.Site
	ctx    context.Context // of all questions; close ends it
	cancel context.CancelFunc
	asking sync.WaitGroup
	open   map[string]*question
}

type question struct {
	// answered is closed when the rest is set.
	answered   chan struct{}
	handler    attempt.Handler
	err        error
	answeredAt time.Time
	// keepFor is how long the answer waits to be collected. It belongs to the claiming goroutine.
	keepFor time.Duration
}

func newDescriber(ctx context.Context, site attempt.Site) *describer {
	ctx, cancel := context.WithCancel(ctx)
	return &describer{site: site, ctx: ctx, cancel: cancel, open: map[string]*question{}}
}

func (d *describer) ask(name string) *question {
	q := &question{answered: make(chan struct{}), keepFor: descriptionMaxAge}
	d.open[name] = q
	d.asking.Go(func() {
		defer close(q.answered)
		q.handler, q.err = d.site.Describe(d.ctx, name)
		q.answeredAt = time.Now()
	})
	return q
}

// collect returns the question about a name, if it has been answered, and forgets it.
func (d *describer) collect(name string) *question {
	q := d.open[name]
	if q == nil || !q.isAnswered() {
		return nil
	}
	delete(d.open, name)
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

func (d *describer) close() {
	d.cancel()
	d.asking.Wait()
}
