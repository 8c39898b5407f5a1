package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/jobs"
)

func ExampleRateLimit() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize, jobs.RateLimit(60, time.Minute))
	jobs.Register(reg, "never", resize, jobs.RateLimit(0, time.Minute))

	names, err := reg.Names()
	fmt.Println(names, err != nil)
	// Output: [resize] true
}

func ExampleMaxAttempts() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize, jobs.MaxAttempts(5))

	fmt.Println(reg.WithDefaults(jobs.Request{Handler: "resize"}).MaxAttempts)
	// Output: 5
}

// The first retry comes after 10 seconds, and each later one after a minute.
func ExampleBackoff() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize, jobs.MaxAttempts(5), jobs.Backoff(10*time.Second, time.Minute))

	fmt.Println(reg.Names())
	// Output: [resize] <nil>
}

// A timeout only ends the context, so the handler has to watch it.
func ExampleTimeout() {
	wait := func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		select {
		case <-time.After(time.Minute):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	reg := jobs.NewRegistry()
	jobs.Register(reg, "wait", wait, jobs.Timeout(30*time.Second))
	jobs.Register(reg, "forever", wait, jobs.Timeout(0))

	fmt.Println(reg.Names())
	// Output: [wait] register "forever": the Timeout is 0s, but must be above zero
}

// A group that is given at dispatch overrules the handler's.
func ExampleGroup() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize, jobs.Group("images", 2))

	usual := reg.WithDefaults(jobs.Request{Handler: "resize"})
	large := reg.WithDefaults(jobs.Request{Handler: "resize", Group: "panoramas", GroupLimit: 1})
	fmt.Println(usual.Group, usual.GroupLimit)
	fmt.Println(large.Group, large.GroupLimit)
	// Output:
	// images 2
	// panoramas 1
}

func ExampleCost() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", resize, jobs.Cost(4))

	fmt.Println(reg.WithDefaults(jobs.Request{Handler: "resize"}).Cost)
	// Output: 4
}

// A middleware is a plain function, so a test can call it without a worker.
func ExampleMiddleware() {
	errBusy := errors.New("the service is busy")
	var waitWhileBusy jobs.Middleware = func(ctx context.Context, _ *jobs.Job, next func(context.Context) error) error {
		err := next(ctx)
		if errors.Is(err, errBusy) {
			return jobs.Snooze(time.Minute)
		}
		return err
	}

	fmt.Println(waitWhileBusy(context.Background(), &jobs.Job{}, func(context.Context) error { return errBusy }))
	// Output: snoozed for 1m0s
}
