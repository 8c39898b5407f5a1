package queue

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
)

// rival is a source, and its task, that takes every slot for PHP that it is offered.
type rival struct{ runs atomic.Int64 }

func (*rival) Start(context.Context, context.Context, func()) error { return nil }
func (*rival) Heartbeat(context.Context) error                      { return nil }
func (*rival) Drain(context.Context)                                {}
func (*rival) Close(context.Context) error                          { return nil }
func (*rival) Weight() engine.Weight                                { return engine.Weight{PHP: engine.WholeSlot} }
func (*rival) Finish(context.Context, attempt.Result)               {}

func (r *rival) Claim(room func() engine.Room) (engine.Batch, error) {
	batch := engine.Batch{Wait: time.Second}
	for range room().IdleForPHP() {
		batch.Tasks = append(batch.Tasks, r)
	}
	return batch, nil
}

func (r *rival) Run(context.Context) attempt.Result {
	r.runs.Add(1)
	time.Sleep(100 * time.Millisecond)
	return succeeded
}

func TestJobsShareTheOnlySlotForPHPWithAnotherSource(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	f.AddMany(5, "slow", "{}")
	other, abort, done := &rival{}, make(chan struct{}), make(chan error)
	worker := engine.New(f.config.Slots, other, newSource(f.config))
	worker.LimitPHP(1)
	go func() { done <- worker.Run(context.Background(), abort) }()
	t.Cleanup(func() {
		close(abort)
		php.end(succeeded)
		require.NoError(t, <-done)
	})

	for started := 1; started <= 5; started++ {
		f.WaitFor("a job's turn", func() bool { return len(php.starts()) >= started })
		runs := other.runs.Load()
		f.WaitForStatus(f.Add("quick", "{}"), "completed")
		assert.Len(t, php.starts(), started)
		assert.Equal(t, runs, other.runs.Load())
		php.proceed <- struct{}{}
	}
}
