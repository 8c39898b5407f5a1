package daemon

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/queue"
)

// Summary is what a run has done, and what it has left.
type Summary struct {
	Attempts int64
	// Waiting has the due jobs that could not run, by the address of their site. A single site has none.
	Waiting map[string][]queue.Waiting
	// Failed are the addresses of the sites that a network's flush could not serve.
	Failed []string
}

func (r *run) sumUp(ctx context.Context) (*Summary, error) {
	summary := &Summary{Attempts: r.attempts, Waiting: map[string][]queue.Waiting{}}
	if r.Mode == queue.Forever || (r.Mode == queue.Once && r.attempts > 0) {
		return summary, nil
	}
	if r.Network {
		for _, s := range r.sites.Sites() {
			if s.Err != nil {
				summary.Failed = append(summary.Failed, s.Address)
				delete(r.lastQueues, s.Address)
			}
		}
	}
	for address, source := range r.lastQueues {
		var err error
		if summary.Waiting[address], err = source.Waiting(ctx); err != nil && r.Network {
			return summary, fmt.Errorf("%s: %w", address, err)
		} else if err != nil {
			return summary, err
		}
	}
	return summary, nil
}
