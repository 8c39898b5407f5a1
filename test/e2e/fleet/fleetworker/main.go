// Command fleetworker is a user's program whose Go handlers have the options that the fleet tests need.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "go", act.Handler)
	jobs.Register(reg, "go_patient", act.Handler, jobs.MaxAttempts(5), jobs.Backoff(0, 0, 0, time.Hour))
	jobs.Register(reg, "go_hasty", act.Handler, jobs.MaxAttempts(1), jobs.Timeout(time.Second))
	jobs.Register(reg, "go_grouped", act.Handler, jobs.Group("api", 1), jobs.Cost(4))
	jobs.Register(reg, "go_reporting", act.Handler, jobs.Use(reportProgress))
	jobs.Register(reg, "go_transaction", inTransaction)
	app.Main(reg)
}

func reportProgress(ctx context.Context, _ *jobs.Job, next func(context.Context) error) error {
	return errors.Join(next(ctx), jobs.Progress(ctx, map[string]string{"done": "a/é"}))
}

// inTransaction holds a connection while it acts, under a tag that says what it found of its site.
func inTransaction(ctx context.Context, job *jobs.Job, script act.Script) error {
	site := wpdb.FromContext(ctx)
	tx, err := site.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	name, _, readErr := jobs.GetOption[string](ctx, "blogname")
	_, dispatchErr := jobs.Dispatch(ctx, jobs.Request{Handler: "go"})
	script.Tag = site.Prefix + name
	return errors.Join(readErr, dispatchErr, act.Handler(ctx, job, script), tx.Commit())
}
