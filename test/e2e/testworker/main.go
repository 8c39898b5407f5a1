// Command testworker is a user's program for the end-to-end tests. Its handlers do what their payloads say.
package main

import (
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
)

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "go", act.Handler)
	jobs.Register(reg, "go_limited", act.Handler, jobs.RateLimit(2, time.Hour))
	app.Main(reg)
}
