package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// queryTimeout ends a wait for a database that has gone silent.
const queryTimeout = time.Minute

// retry repeats a database operation until it succeeds or ctx ends.
func retry(ctx context.Context, log *slog.Logger, operation func(context.Context) error) error {
	_, err := backoff.Retry(ctx,
		func() (struct{}, error) {
			ctx, cancel := context.WithTimeout(ctx, queryTimeout)
			defer cancel()
			return struct{}{}, operation(ctx)
		},
		backoff.WithBackOff(databaseBackoff()),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, wait time.Duration) { logDatabaseTrouble(log, err, wait) }))
	return err
}

func databaseBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second,
	}
}

// logDatabaseTrouble is silent about the first few tries, since a deadlock or a dropped connection is routine.
func logDatabaseTrouble(log *slog.Logger, err error, wait time.Duration) {
	if wait > 100*time.Millisecond {
		log.Error("a database operation keeps failing", "error", err, "retry_in", wait.Round(time.Millisecond))
	}
}
