// Command queuety-worker runs the jobs of a WordPress site that uses the Queuety plugin.
package main

import (
	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
)

func main() {
	app.Main(jobs.NewRegistry())
}
