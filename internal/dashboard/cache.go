package dashboard

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	leastAge = time.Second
	mostAge  = 10 * time.Second
	// restPerRead is how many times longer a value is kept than it took to read, so that a slow database is asked less often.
	restPerRead = 4
)

// cache shares one reading among all who watch.
type cache[T any] struct {
	connections semaphore
	read        func(context.Context) (T, error)
	outdated    atomic.Bool

	// lock guards the rest.
	lock    semaphore
	value   T
	expires time.Time
}

func newCache[T any](connections semaphore, read func(context.Context) (T, error)) *cache[T] {
	return &cache[T]{connections: connections, read: read, lock: make(semaphore, 1)}
}

func (c *cache[T]) get(ctx context.Context) (value T, err error) {
	if err := c.lock.acquire(ctx); err != nil {
		return value, err
	}
	defer c.lock.release()
	if !c.outdated.Swap(false) && time.Now().Before(c.expires) {
		return c.value, nil
	}
	c.expires = time.Time{}
	if err := c.connections.acquire(ctx); err != nil {
		return value, err
	}
	defer c.connections.release()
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

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() {
	<-s
}
