package daemon

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// siteRunner gives Go handlers the database and the limiter of their job's site.
type siteRunner struct {
	attempt.Runner
	site    *wpdb.Site
	limiter *limiter.Limiter
}

func (r siteRunner) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	return r.Runner.Run(wpdb.NewContext(limiter.NewContext(ctx, r.limiter), r.site), job, start)
}
