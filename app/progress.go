package app

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

// showProgress keeps a line on a terminal up to date. Anywhere else, update is nil.
func showProgress(ctx context.Context, conn *connection) (update func(options.Totals), finish func()) {
	if conn.quiet || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	var expected int64
	due, _ := conn.store.CountDue(ctx) // the total is only a courtesy, and the worker reports a broken database
	for _, jobs := range due {
		expected += jobs
	}
	conn.showProgress(fmt.Sprintf("Flushing: 0 of %d jobs", expected))

	began := time.Now()
	var drawnAt time.Time
	update = func(totals options.Totals) {
		if time.Since(drawnAt) < 100*time.Millisecond {
			return
		}
		drawnAt = time.Now()
		conn.showProgress(fmt.Sprintf("Flushing: %d of %d jobs, %d failed, %.0f a second",
			totals.Attempts, max(expected, totals.Attempts), totals.Failures, float64(totals.Attempts)/time.Since(began).Seconds()))
	}
	return update, func() { conn.showProgress("") }
}
