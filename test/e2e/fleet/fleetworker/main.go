// Command fleetworker is a user's program whose Go handlers have the options that the fleet tests need.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
)

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "go", act.Handler)
	jobs.Register(reg, "go_patient", act.Handler, jobs.MaxAttempts(5), jobs.Backoff(0, 0, 0, time.Hour))
	jobs.Register(reg, "go_hasty", act.Handler, jobs.MaxAttempts(1), jobs.Timeout(time.Second))
	jobs.Register(reg, "go_grouped", act.Handler, jobs.Group("api", 1), jobs.Cost(4))
	jobs.Register(reg, "go_reporting", act.Handler, jobs.Use(reportProgress))
	app.Main(reg)
}

func reportProgress(ctx context.Context, _ *jobs.Job, next func(context.Context) error) error {
	return errors.Join(next(ctx), jobs.Progress(ctx, map[string]string{"done": "a/é"}))
}
