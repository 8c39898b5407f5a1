package limiter_test

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// A handler can wait for room under another handler's limit.
func ExampleFromContext() {
	prepareNewsletter := func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		wait, err := limiter.FromContext(ctx).TimeUntilAvailable(ctx, "send_email")
		if err == nil && wait > 0 {
			return jobs.Snooze(wait.Round(time.Hour))
		}
		return err
	}

	// The worker puts the limiter into a handler's context. A test does it with NewContext.
	ctx := context.Background()
	dsn, stop := siteThatHasJustSentAnEmail(ctx)
	defer stop()
	db, err := wpdb.Open(ctx, wpdb.Config{DSN: dsn})
	check(err)
	defer db.Close()
	limits, err := limiter.New(ctx, db)
	check(err)
	check(limits.Register(ctx, "send_email", 1, 24*time.Hour))

	fmt.Println(prepareNewsletter(limiter.NewContext(ctx, limits), &jobs.Job{}, struct{}{}))
	// Output: snoozed for 24h0m0s
}
