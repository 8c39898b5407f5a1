// Package timing has the ways to wait and to poll, and to keep a log line from repeating.
package timing

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Sleep reports whether the time has passed before ctx ended.
func Sleep(ctx context.Context, duration time.Duration) bool {
	return !Within(ctx.Done(), duration)
}

// Every calls do at once and then at each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, do func()) {
	for ctx.Err() == nil {
		began := time.Now()
		do()
		Sleep(ctx, interval-time.Since(began))
	}
}

// Until asks at once, and again after each pause, until the answer is yes or ctx ends.
func Until(ctx context.Context, pause time.Duration, isDone func() bool) {
	for ctx.Err() == nil && !isDone() {
		Sleep(ctx, pause)
	}
}

// Within waits for a channel, and reports whether it has received before the limit.
func Within(channel <-chan struct{}, limit time.Duration) bool {
	select {
	case <-channel:
		return true
	case <-time.After(limit):
		return false
	}
}

// IsClosed does not wait. Nothing may be sent on the channel.
func IsClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// Wake signals a channel of capacity 1, and never blocks.
func Wake(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// Outlast returns a context that ends that long after ctx, for what is worth finishing in spite of a stop.
func Outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

// Throttle keeps lines from repeating. Its zero value is ready, and it is safe for concurrent use.
type Throttle struct {
	mu       sync.Mutex
	silentTo map[string]time.Time
}

// Forever is the interval of a line that is given once.
const Forever = 100 * 365 * 24 * time.Hour

// Allows reports whether the line of that key is due. If so, it is not due again for the interval.
func (t *Throttle) Allows(key string, interval time.Duration) bool {
	const manyKeys = 1000
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	switch {
	case now.Before(t.silentTo[key]):
		return false
	case t.silentTo == nil:
		t.silentTo = map[string]time.Time{}
	case len(t.silentTo) > manyKeys:
		maps.DeleteFunc(t.silentTo, func(_ string, until time.Time) bool { return now.After(until) })
	}
	t.silentTo[key] = now.Add(interval)
	return true
}

// Forget makes a key's line due again, and reports whether it had been given.
func (t *Throttle) Forget(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, wasGiven := t.silentTo[key]
	delete(t.silentTo, key)
	return wasGiven
}
