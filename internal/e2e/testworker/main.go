// Command testworker is a user's program for the end-to-end tests. Its handlers do what their payloads say.
package main

import (
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/internal/e2e/act"
	"github.com/queuety-worker/queuety-worker/jobs"
)

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "go", act.Handler)
	jobs.Register(reg, "go_limited", act.Handler, jobs.RateLimit(2, time.Hour))
	app.Main(reg)
}
