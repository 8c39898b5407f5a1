package jobstest_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/jobs/jobstest"
)

func ExampleRun() {
	type order struct {
		ID int64 `json:"order_id"`
	}
	reg := jobs.NewRegistry()
	jobs.Register(reg, "export", func(ctx context.Context, _ *jobs.Job, o order) error {
		if _, err := jobs.Dispatch(ctx, jobs.Request{Handler: "add_note", Payload: o}); err != nil {
			return err
		}
		return jobs.RetryAfter(time.Minute)
	})

	result, err := jobstest.Run(context.Background(), reg, jobstest.Job{Handler: "export", Payload: `a:1:{s:8:"order_id";i:42;}`})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Outcome, result.Delay)
	fmt.Printf("%s %+v\n", result.Dispatched[0].Handler, result.Dispatched[0].Payload)
	// Output:
	// held 1m0s
	// add_note {ID:42}
}
