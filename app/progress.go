package app

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// showProgress keeps a line on a terminal up to date. Anywhere else, update is nil.
func showProgress(ctx context.Context, conn *connection) (update func(int, *rows.Entry), finish func()) {
	if conn.quiet || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	var expected int64
	due, _ := conn.store.CountDue(ctx) // the total is only a courtesy, and the worker reports a broken database
	for _, count := range due {
		expected += count.Jobs
	}
	conn.showProgress(fmt.Sprintf("Flushing: 0 of %d jobs", expected))

	began := time.Now()
	var drawnAt time.Time
	var attempts, failures int64
	update = func(_ int, ending *rows.Entry) {
		if attempts++; ending.Event == rows.Retried || ending.Event == rows.Buried {
			failures++
		}
		if time.Since(drawnAt) < 100*time.Millisecond {
			return
		}
		drawnAt = time.Now()
		conn.showProgress(fmt.Sprintf("Flushing: %d of %d jobs, %d failed, %.0f a second",
			attempts, max(expected, attempts), failures, float64(attempts)/time.Since(began).Seconds()))
	}
	return update, func() { conn.showProgress("") }
}
