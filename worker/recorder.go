package worker

import (
	"context"
	"log/slog"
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
	log      *slog.Logger
	// runsCallbacks reserves the callbacks that results give rise to for this worker.
	runsCallbacks bool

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
	task  *task // nil unless the entry ends it
}

func newRecorder(store *wpdb.Store, webhooks *webhook.Sender, log *slog.Logger, runsCallbacks bool) *recorder {
	return &recorder{
		store: store, webhooks: webhooks, log: log, runsCallbacks: runsCallbacks,
		wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), settledWake: make(chan struct{}, 1),
	}
}

func (r *recorder) add(entry *rows.Entry, ends *task, urgent bool) {
	r.mu.Lock()
	r.queue = append(r.queue, record{entry, ends})
	length := len(r.queue)
	r.mu.Unlock()
	if length == 1 {
		signal(r.wake)
	}
	if urgent || length == largestBatch {
		signal(r.hurry)
	}
}

// run writes until ctx ends. From then on, whatever is left counts as settled without being written.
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
	size := min(len(r.queue), largestBatch)
	batch := r.queue[:size]
	r.queue = append([]record(nil), r.queue[size:]...)
	return batch
}

func (r *recorder) write(ctx context.Context, batch []record) {
	write := &rows.Write{Entries: make([]*rows.Entry, len(batch)), RunsCallbacks: r.runsCallbacks}
	for i, rec := range batch {
		write.Entries[i] = rec.entry
	}
	if err := r.persist(ctx, write); err != nil {
		r.log.Error("gave up writing results; their jobs will be recovered and run again", "error", err)
		for _, entry := range write.Entries {
			entry.Applied, entry.Callbacks = false, nil
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rec := range batch {
		if rec.task != nil {
			r.settled = append(r.settled, rec.task)
			if rec.task.written != nil {
				close(rec.task.written)
			}
			signal(r.settledWake)
		}
	}
}

// persist writes a batch however long that takes, and sends its webhooks.
func (r *recorder) persist(ctx context.Context, write *rows.Write) error {
	err := retry(ctx, r.log, func(ctx context.Context) error { return r.store.Record(ctx, write) })
	if err == nil {
		r.webhooks.Announce(write)
	}
	return err
}

// takeSettled returns the tasks whose endings have been written since the last call.
func (r *recorder) takeSettled() []*task {
	r.mu.Lock()
	defer r.mu.Unlock()
	settled := r.settled
	r.settled = nil
	return settled
}
