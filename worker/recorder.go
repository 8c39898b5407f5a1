package worker

import (
	"context"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/webhook"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// linger is how long an event waits for others to share its transaction.
const linger = 5 * time.Millisecond

// recorder writes events in batches, in the order in which they happened. It keeps them until they are written.
type recorder struct {
	store    *wpdb.Store
	webhooks *webhook.Sender
	troubles *troubles
	// callbacksFor is this worker's id if it can run callbacks, and else 0.
	callbacksFor int64

	wake  chan struct{}
	hurry chan struct{}
	// settledWake is signalled when settled has grown.
	settledWake chan struct{}

	mu      sync.Mutex
	queue   []record
	settled []*task
}

type record struct {
	entry *rows.Entry
	// ends is the task that the entry ends, if any.
	ends *task
	// written, if set, is closed when the entry has been written.
	written chan struct{}
	// urgent skips the pause for a fuller batch.
	urgent bool
}

func newRecorder(store *wpdb.Store, webhooks *webhook.Sender, troubles *troubles, callbacksFor int64) *recorder {
	return &recorder{
		store: store, webhooks: webhooks, troubles: troubles, callbacksFor: callbacksFor,
		wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), settledWake: make(chan struct{}, 1),
	}
}

func (r *recorder) add(rec record) {
	r.mu.Lock()
	r.queue = append(r.queue, rec)
	length := len(r.queue)
	r.mu.Unlock()
	if length == 1 {
		signal(r.wake)
	}
	if rec.urgent || rec.written != nil || length == largestBatch {
		signal(r.hurry)
	}
}

// run writes until ctx ends.
func (r *recorder) run(ctx context.Context) {
	timer := time.NewTimer(linger)
	defer timer.Stop()
	for ctx.Err() == nil {
		select {
		case <-r.wake:
		case <-ctx.Done():
		}
		timer.Reset(linger)
		select {
		case <-r.hurry:
		case <-timer.C:
		}
		for batch := r.nextBatch(); len(batch) > 0; batch = r.nextBatch() {
			r.write(ctx, batch)
			if len(batch) < largestBatch {
				break
			}
		}
	}
}

func (r *recorder) nextBatch() []record {
	r.mu.Lock()
	defer r.mu.Unlock()
	size := 0
	for endings := 0; size < len(r.queue) && endings < largestBatch; size++ {
		if r.queue[size].ends != nil {
			endings++
		}
	}
	batch := r.queue[:size]
	r.queue = append([]record(nil), r.queue[size:]...)
	return batch
}

// write writes a batch, however long that takes, unless ctx ends.
func (r *recorder) write(ctx context.Context, batch []record) {
	write := &rows.Write{Entries: make([]*rows.Entry, len(batch)), CallbacksFor: r.callbacksFor}
	for i, rec := range batch {
		write.Entries[i] = rec.entry
	}
	if retry(ctx, r.troubles, func(ctx context.Context) error { return r.store.Record(ctx, write) }) != nil {
		return // drain reports what was not written
	}
	r.webhooks.Announce(write)

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rec := range batch {
		if rec.written != nil {
			close(rec.written)
		}
		if rec.ends != nil {
			r.settled = append(r.settled, rec.ends)
			signal(r.settledWake)
		}
	}
}

// takeSettled returns the tasks whose endings have been written since the last call.
func (r *recorder) takeSettled() []*task {
	r.mu.Lock()
	defer r.mu.Unlock()
	settled := r.settled
	r.settled = nil
	return settled
}
