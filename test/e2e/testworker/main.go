// Command testworker is a user's program for the end-to-end tests. Its handlers do what their payloads say.
package main

import (
	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
)

func main() {
	reg := jobs.NewRegistry()
	act.Register(reg)
	app.Main(reg)
}
