// Command program is a user's program that uses each part of the package jobs.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
)

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "go", act.Handler)
	jobs.Register(reg, "configured", act.Handler, jobs.MaxAttempts(4), jobs.Backoff(700*time.Second, 1100*time.Second))
	jobs.Register(reg, "hasty", act.Handler, jobs.Timeout(50*time.Millisecond))
	jobs.Register(reg, "wrapped", act.Handler, jobs.Use(layer("outer"), layer("inner")))
	jobs.Register(reg, "digest", digest)
	jobs.Register(reg, "typed", typed)
	jobs.Register(reg, "end", end)
	jobs.Register(reg, "progress", progress)
	jobs.Register(reg, "dispatch", dispatch)
	jobs.Register(reg, "dispatch_urgent", dispatchUrgent)
	if name := os.Getenv("ALSO_REGISTER"); name != "" {
		jobs.Register(reg, name, act.Handler)
	}
	app.Main(reg)
}

// layer is a middleware that misbehaves if the payload has a key such as "outer skips".
func layer(name string) jobs.Middleware {
	return func(ctx context.Context, job *jobs.Job, next func(context.Context) error) error {
		told := func(what string) bool { return strings.Contains(string(job.Payload), name+" "+what) }
		if err := act.Mark(name, nil); err != nil || told("skips") {
			return err
		}
		err := next(ctx)
		switch {
		case told("swallows"):
			return nil
		case told("fails afterwards"):
			return errors.New(name + " failed afterwards")
		}
		return err
	}
}

func digest(_ context.Context, _ *jobs.Job, payload json.RawMessage) error {
	return act.Mark("digest", fmt.Sprintf("%x", sha256.Sum256(payload)))
}

type order struct {
	ID    int64
	Notes map[string]string
	Lines []struct{ Quantity int }
}

func typed(_ context.Context, job *jobs.Job, payload order) error {
	return act.Mark("typed", map[string]any{"job": job, "order": payload})
}

func end(_ context.Context, job *jobs.Job, payload struct{ By string }) error {
	cause := &fs.PathError{Op: "open", Path: "photo.jpg", Err: fs.ErrNotExist}
	switch payload.By {
	case "panic":
		panic("boom")
	case "nil pointer":
		return (*fs.PathError)(nil).Err
	case "goexit":
		runtime.Goexit()
	case "bury":
		return jobs.Bury(cause)
	case "wrapped bury":
		return fmt.Errorf("resize: %w", jobs.Bury(cause))
	case "snooze":
		return jobs.Snooze(time.Hour)
	case "wrapped snooze":
		return fmt.Errorf("not yet: %w", jobs.Snooze(time.Hour))
	case "long text":
		return errors.New(strings.Repeat("é", 1<<20))
	case "bad text":
		return errors.New("caf\xe9 \x00 au lait")
	}
	return fmt.Errorf("job %d has no ending", job.ID)
}

func progress(ctx context.Context, job *jobs.Job, script act.Script) error {
	if err := jobs.Progress(ctx, map[string]int{"done": 3, "of": 10}); err != nil {
		return err
	}
	return act.Handler(ctx, job, script)
}

func dispatch(ctx context.Context, _ *jobs.Job, request jobs.Request) error {
	id, err := jobs.Dispatch(ctx, request)
	if err != nil {
		return err
	}
	return act.Mark("dispatched", id)
}

func dispatchUrgent(ctx context.Context, job *jobs.Job, script act.Script) error {
	if err := act.Handler(ctx, job, script); err != nil {
		return err
	}
	_, err := jobs.Dispatch(ctx, jobs.Request{Handler: "go", Payload: act.Script{Tag: "dispatched"}, Priority: jobs.PriorityUrgent})
	return err
}
