package app

import (
	"os"

	"github.com/queuety-worker/queuety-worker/internal/output"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// Run is Main for tests: it takes the arguments, writes to the streams as they are now, and returns the exit code.
func Run(registry *jobs.Registry, args []string) int {
	defer func(out, err *output.Outlet) { stdout, stderr = out, err }(stdout, stderr)
	stdout, stderr = output.NewOutlet(os.Stdout), output.NewOutlet(os.Stderr)
	defer stdout.Flush()
	defer stderr.Flush()

	if err := run(registry, args); err != nil {
		printError(err.Error())
		return 1
	}
	return 0
}
