package daemon

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	// retentionDelay lets a worker that starts store the limits of its Go handlers before anything is deleted.
	retentionDelay = 3 * time.Second
	// retentionInterval is the longest rest between two purges of one worker.
	retentionInterval = 10 * time.Minute

	retentionTask attempt.UpkeepTask = "retention"
)

// retain purges again and again, until ctx ends. The workers of a fleet take turns.
func (s *Site) retain(ctx context.Context, age time.Duration) {
	interval := min(max(age, retentionDelay), retentionInterval)
	for rest := retentionDelay; timing.Sleep(ctx, rest); rest = interval - rand.N(interval/2) {
		if s.Pool != nil && s.Pool.InMaintenance() {
			continue // the site's limits cannot be read
		}
		err := s.DB.Alone(ctx, retentionTask, func() error { return s.purgeOnce(ctx, age) })
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot delete old jobs and log rows; will try again", "error", err)
		}
	}
}

func (s *Site) purgeOnce(ctx context.Context, age time.Duration) error {
	var logs int64
	jobs, err := admin.PurgeJobs(ctx, s.DB, age)
	if err == nil {
		withoutGo := *s // the worker has stored the limits of its Go handlers
		withoutGo.Registry, withoutGo.GoHandlers = nil, nil
		logs, err = withoutGo.PurgeLogs(ctx, age)
	}
	if jobs+logs > 0 {
		s.Log.Info("deleted old rows", "jobs", jobs, "log_rows", logs)
	}
	return err
}

// PurgeLogs first asks today's code for its limits, so that it keeps what they will count.
func (s *Site) PurgeLogs(ctx context.Context, age time.Duration) (int64, error) {
	names, err := admin.LoggedHandlers(ctx, s.DB)
	if err != nil {
		return 0, err
	}
	declared, err := s.DeclaredLimits(ctx, names...)
	if err != nil {
		return 0, fmt.Errorf("read the handlers' rate limits: %w", err)
	}
	return admin.PurgeLogs(ctx, s.DB, admin.PurgeQuery{Age: s.LogAge(age), Declared: declared})
}

// LogAge lets a site keep its log for longer than its jobs.
func (s *Site) LogAge(age time.Duration) time.Duration {
	return max(age, Days(s.Info.Constants.LogRetentionDays))
}

// Days turns one of the plugin's constants into a time.
func Days(n int64) time.Duration {
	const most = 100_000 // a Duration holds little more
	return time.Duration(min(max(n, 0), most)) * 24 * time.Hour
}
