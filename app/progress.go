package app

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// trackProgress returns what keeps a line on a terminal up to date, and anywhere else nil.
func (c *console) trackProgress(ctx context.Context, store *queue.Store) func(int, *rows.Entry) {
	if c.quiet || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	var expected int64
	due, _ := store.CountDue(ctx) // the total is only a courtesy, and the worker reports a broken database
	for _, count := range due {
		expected += count.Jobs
	}
	c.showProgress(fmt.Sprintf("Flushing: 0 of %d jobs", expected))

	began := time.Now()
	var drawn timing.Throttle
	var attempts, failures int64
	return func(_ int, ending *rows.Entry) {
		if attempts++; ending.Event == rows.Retried || ending.Event == rows.Buried {
			failures++
		}
		if drawn.Allows("progress", 100*time.Millisecond) {
			c.showProgress(fmt.Sprintf("Flushing: %d of %d jobs, %d failed, %.0f a second",
				attempts, max(expected, attempts), failures, float64(attempts)/time.Since(began).Seconds()))
		}
	}
}
