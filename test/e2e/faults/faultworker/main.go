// Command faultworker is a user's program whose handlers misbehave, or show when they are stopped.
package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
)

func main() {
	reg := jobs.NewRegistry()
	atOnce := jobs.Backoff(0)
	jobs.Register(reg, "go", act.Handler, atOnce)
	jobs.Register(reg, "watched", watched, atOnce)
	jobs.Register(reg, "deaf", deaf, atOnce)
	jobs.Register(reg, "overdue", deaf, atOnce, jobs.Timeout(time.Second))
	jobs.Register(reg, "killer", killer, atOnce)
	jobs.Register(reg, "reporter", reporter, atOnce)
	jobs.Register(reg, "parent", parent)
	app.Main(reg)
}

// watched also marks its end.
func watched(ctx context.Context, job *jobs.Job, script act.Script) error {
	return errors.Join(act.Handler(ctx, job, script), act.Mark(script.Tag+" ended", job.ID))
}

func deaf(ctx context.Context, job *jobs.Job, script act.Script) error {
	return watched(context.WithoutCancel(ctx), job, script)
}

func killer(ctx context.Context, job *jobs.Job, script act.Script) error {
	if err := act.Handler(ctx, job, script); err != nil {
		return err
	}
	os.Exit(70)
	return nil
}

// reporter stores its progress over and over while it follows the script.
func reporter(ctx context.Context, job *jobs.Job, script act.Script) error {
	done := make(chan error)
	go func() { done <- watched(ctx, job, script) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(200 * time.Millisecond):
			_ = jobs.Progress(ctx, []string{script.Tag}) // the job does not depend on it
		}
	}
}

// parent follows the script between starting a program and waiting for it.
func parent(ctx context.Context, job *jobs.Job, script act.Script) error {
	child := exec.CommandContext(ctx, "true")
	if err := child.Start(); err != nil {
		return err
	}
	return errors.Join(act.Handler(ctx, job, script), child.Wait())
}
