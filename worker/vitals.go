package worker

import "github.com/queuety-worker/queuety-worker/internal/options"

// vitals may be called from any goroutine.
func (w *worker) vitals() options.Vitals {
	running, stubborn := w.slots.count()
	return options.Vitals{
		Slots: w.opts.Slots, BusySlots: running - stubborn, ReachesDatabase: w.reachesDatabase.Load(), Errors: w.troubles.count.Load(),
	}
}
