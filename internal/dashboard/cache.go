package dashboard

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	leastAge = time.Second
	mostAge  = 10 * time.Second
	// restPerRead is how many times longer a value is kept than it took to read, so that a slow database is asked less often.
	restPerRead = 4
)

// cache shares one reading among all who watch.
type cache[T any] struct {
	connections *semaphore.Weighted
	read        func(context.Context) (T, error)
	outdated    atomic.Bool

	// lock guards the rest.
	lock    *semaphore.Weighted
	value   T
	expires time.Time
}

func newCache[T any](connections *semaphore.Weighted, read func(context.Context) (T, error)) *cache[T] {
	return &cache[T]{connections: connections, read: read, lock: semaphore.NewWeighted(1)}
}

func (c *cache[T]) get(ctx context.Context) (value T, err error) {
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return value, err
	}
	defer c.lock.Release(1)
	if !c.outdated.Swap(false) && time.Now().Before(c.expires) {
		return c.value, nil
	}
	c.expires = time.Time{}
	if err := c.connections.Acquire(ctx, 1); err != nil {
		return value, err
	}
	defer c.connections.Release(1)
	start := time.Now()
	if value, err = c.read(ctx); err == nil {
		c.value, c.expires = value, time.Now().Add(min(max(restPerRead*time.Since(start), leastAge), mostAge))
	}
	return value, err
}

// forget makes the next get read again, even if a reading is under way.
func (c *cache[T]) forget() {
	c.outdated.Store(true)
}
