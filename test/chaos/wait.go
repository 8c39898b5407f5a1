package main

import (
	"context"
	"sync"
	"time"
)

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// poll reports whether the condition came to hold in time.
func poll(ctx context.Context, limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); {
		if time.Now().After(deadline) || pause(ctx, 100*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

// atOnce calls do for all the items side by side, and waits for them. The first error cancels the rest.
func atOnce[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	for _, item := range items {
		running.Go(func() {
			if err := do(ctx, item); err != nil {
				cancel(err)
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}
