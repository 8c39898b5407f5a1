package app_test

import (
	"context"
	"os"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// This is the body of a whole program's main. It has every command and flag of queuety-worker:
//
//	myworker dispatch remove --queue=native --payload='{"file":"/var/exports/orders.csv"}'
//	myworker work --queue=native,default
func ExampleMain() {
	type removal struct {
		File string `json:"file"`
	}
	reg := jobs.NewRegistry()
	jobs.Register(reg, "remove", func(_ context.Context, _ *jobs.Job, args removal) error {
		return os.Remove(args.File)
	}, jobs.RateLimit(60, time.Minute))

	app.Main(reg)
}
