package worker

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// queryTimeout ends a wait for a database that has gone silent.
const queryTimeout = 30 * time.Second

// retry repeats a database operation until it succeeds or ctx ends.
func retry(ctx context.Context, troubles *troubles, operation func(context.Context) error) error {
	_, err := backoff.Retry(ctx,
		func() (struct{}, error) {
			ctx, cancel := context.WithTimeout(ctx, queryTimeout)
			defer cancel()
			return struct{}{}, operation(ctx)
		},
		backoff.WithBackOff(databaseBackoff()),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(troubles.noteDatabase))
	return err
}

func databaseBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second,
	}
}
