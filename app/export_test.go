package app

import (
	"os"

	"github.com/queuety-worker/queuety-worker/jobs"
)

// Run is Main for tests: it takes the arguments, writes to the streams as they are now, and returns the exit code.
func Run(registry *jobs.Registry, args []string) int {
	defer func(out, err *outlet) { stdout, stderr = out, err }(stdout, stderr)
	stdout, stderr = &outlet{to: os.Stdout}, &outlet{to: os.Stderr}
	defer stdout.flush()
	defer stderr.flush()

	if err := run(registry, args); err != nil {
		printError(err.Error())
		return 1
	}
	return 0
}
