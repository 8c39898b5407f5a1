package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/queuety-worker/queuety-worker/jobs"
)

type ResizeArgs struct {
	File   string `json:"file"`
	Widths []int  `json:"widths"`
}

func resize(_ context.Context, _ *jobs.Job, args ResizeArgs) error {
	_, err := os.Stat(args.File)
	if errors.Is(err, fs.ErrNotExist) {
		return jobs.Bury(err)
	}
	return err
}

// A program fills a registry and passes it to app.Main.
func ExampleRegister() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize,
		jobs.RateLimit(60, time.Minute),
		jobs.MaxAttempts(5),
		jobs.Backoff(10*time.Second, time.Minute),
		jobs.Timeout(30*time.Second),
		jobs.Group("images", 2),
		jobs.Cost(4))

	fmt.Println(reg.Names())
	// Output: [resize] <nil>
}

// app.Main prints such a mistake and exits.
func ExampleRegistry_Names() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize)
	jobs.Register(reg, "resize", resize)

	_, err := reg.Names()
	fmt.Println(err)
	// Output: register "resize": the name is already registered
}

func ExampleUse() {
	logged := func(ctx context.Context, job *jobs.Job, next func(context.Context) error) error {
		err := next(ctx)
		slog.InfoContext(ctx, "attempt ended", "job", job.ID, "attempt", job.Attempt, "error", err)
		return err
	}
	jobs.Register(jobs.NewRegistry(), "resize", resize, jobs.Use(logged))
}

func ExampleBury() {
	err := resize(context.Background(), &jobs.Job{}, ResizeArgs{File: "missing.jpg"})

	_, buries := errors.AsType[*jobs.BuryError](err)
	fmt.Println(buries, errors.Is(err, fs.ErrNotExist))
	// Output: true true
}

func ExampleSnooze() {
	err := fmt.Errorf("the export is not ready: %w", jobs.Snooze(5*time.Minute))

	snooze, _ := errors.AsType[*jobs.SnoozeError](err)
	fmt.Println(snooze.Delay)
	// Output: 5m0s
}

func ExampleDispatch() {
	jobs.Register(jobs.NewRegistry(), "upload", func(ctx context.Context, job *jobs.Job, args ResizeArgs) error {
		_, err := jobs.Dispatch(ctx, jobs.Request{Handler: "resize", Payload: args, Queue: "images", DependsOn: job.ID})
		return err
	})
}

func ExampleProgress() {
	jobs.Register(jobs.NewRegistry(), "resize_all", func(ctx context.Context, job *jobs.Job, all []ResizeArgs) error {
		for i, args := range all {
			if err := resize(ctx, job, args); err != nil {
				return err
			}
			if err := jobs.Progress(ctx, map[string]int{"done": i + 1, "of": len(all)}); err != nil {
				return err
			}
		}
		return nil
	})
}

func ExampleRequest_Validate() {
	fmt.Println(jobs.Request{Handler: "resize", Priority: jobs.PriorityUrgent + 1}.Validate())
	// Output: the priority is 4, but must be from 0 to 3
}

func ExampleRegistry_WithDefaults() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize, jobs.MaxAttempts(5), jobs.Group("images", 2))

	request := reg.WithDefaults(jobs.Request{Handler: "resize"})
	fmt.Println(request.MaxAttempts, request.Group, request.GroupLimit)
	// Output: 5 images 2
}

func ExampleEncodePayload() {
	stored, err := jobs.EncodePayload(ResizeArgs{File: "2026/café.jpg", Widths: []int{320, 640}})
	fmt.Println(string(stored), err)
	// Output: {"file":"2026\/caf\u00e9.jpg","widths":[320,640]} <nil>
}

func ExampleDecodePayload() {
	payload, _ := jobs.DecodePayload([]byte(`a:1:{s:4:"file";s:7:"cat.jpg";}`))
	fmt.Println(string(payload))

	_, err := jobs.DecodePayload([]byte(`42`))
	fmt.Println(err)
	// Output:
	// {"file":"cat.jpg"}
	// unreadable payload: at byte 0: a bare scalar instead of an object or a list
}
