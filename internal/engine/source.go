package engine

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Source is where work comes from, such as one site's Queuety tables. The methods are called in this order,
// Heartbeat beside Claim and Drain. A source retries what may pass by itself: an error ends the worker.
type Source interface {
	// Start begins the source's own work. The first context ends with the claiming, and the second when
	// running tasks are to be stopped. Calling wake has Claim called again without its Wait.
	Start(claiming, running context.Context, wake func()) error
	// Claim takes the work that fits the room, which it may measure as often as it likes. There may be none.
	// After an error the running tasks may finish. If it takes long, other sources claim meanwhile.
	Claim(room func() Room) (Batch, error)
	// Heartbeat keeps the source's claims alive. After an error the running tasks are stopped.
	Heartbeat(ctx context.Context) error
	// Drain finishes all that takes time. The slots are empty by then.
	Drain(ctx context.Context)
	// Close records the last results, and reports any that it could not.
	Close(ctx context.Context) error
}

// Batch is the result of a claim.
type Batch struct {
	Tasks []Task
	// Kind is the same for all sources of one kind of work, and in each of their batches. That of jobs is empty.
	Kind string
	// Wait is how long it is until another claim may find something.
	Wait time.Duration
	// NeedsSlot reports work that could start but for a slot. The source gets its share of them, and is asked again when one is idle.
	NeedsSlot bool
	// Alone holds all other sources back until this one's next batch.
	Alone bool
	// Busy reports work under way that may lead to tasks, so that the source is not taken for idle.
	Busy bool
	// Done reports that the source has nothing more to do. The worker ends when all its own sources say so.
	Done bool
}

// Task is work that has been claimed.
type Task interface {
	Weight() Weight
	// Run makes one attempt, and stops it when ctx ends.
	Run(ctx context.Context) attempt.Result
	// Finish is called once for every task, also for one that is handed back unrun. It may keep the slot until ctx ends.
	Finish(ctx context.Context, result attempt.Result)
}
