// Command worker is queuety-worker with the demo's one Go handler.
package main

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
)

type image struct {
	File  string `json:"file"`
	Width int    `json:"width"`
}

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "resize", func(_ context.Context, _ *jobs.Job, p image) error {
		_, err := fmt.Printf("Go got %+v\n", p)
		return err
	})
	app.Main(reg)
}
