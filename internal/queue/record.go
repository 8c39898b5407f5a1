package queue

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cenkalti/backoff/v5"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// recorder keeps events, in the order in which they happened, until they are written.
type recorder struct {
	// wake is signalled by the first event of a batch, hurry by one that will not linger, and wrote when settled has grown.
	wake, hurry, wrote chan struct{}
	// refusals counts the results that the database has refused since it last took one.
	refusals int
	// hasBacklog reports that the last round left runnable jobs behind.
	hasBacklog atomic.Bool

	mu    sync.Mutex
	queue []record
	// settled are the jobs whose results have been written, and freed those whose places have.
	settled, freed []*job
}

type record struct {
	entry *rows.Entry
	// ends is the job that the entry ends, if any, and frees the one whose places it frees.
	ends, frees *job
	// urgent skips the pause for a fuller batch.
	urgent  bool
	written chan struct{}
}

// add queues an event. If asked to wait, it reports whether the event was written before ctx ended.
func (r *recorder) add(ctx context.Context, rec record, wait bool) bool {
	if wait {
		rec.written = make(chan struct{})
	}
	r.mu.Lock()
	r.queue = append(r.queue, rec)
	length := len(r.queue)
	r.mu.Unlock()
	if length == 1 {
		timing.Wake(r.wake)
	}
	if rec.urgent || wait || length == batchJobs {
		timing.Wake(r.hurry)
	}
	if !wait {
		return false
	}
	select {
	case <-rec.written:
		return true
	case <-ctx.Done(): // the slot may hold a PHP process, which has to end before the recording does
		return false
	}
}

func (r *recorder) nextBatch() []record {
	r.mu.Lock()
	defer r.mu.Unlock()
	size := 0
	for endings := 0; size < len(r.queue) && endings < batchJobs; size++ {
		if r.queue[size].entry.Event != rows.Started {
			endings++
		}
	}
	batch := r.queue[:size]
	r.queue = append([]record(nil), r.queue[size:]...)
	return batch
}

// takeWritten returns those since the last call.
func (r *recorder) takeWritten() (settled, freed []*job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	settled, freed, r.settled, r.freed = r.settled, r.freed, nil, nil
	return settled, freed
}

// record writes batches until the recording ends.
func (s *Source) record() {
	for s.recording.Err() == nil {
		select {
		case <-s.recorder.wake:
		case <-s.recording.Done():
		}
		wait := linger
		if s.recorder.hasBacklog.Load() {
			wait = backlogLinger
		}
		timing.Within(s.recorder.hurry, wait)
		for full := true; full; {
			batch := s.recorder.nextBatch()
			if len(batch) > 0 && !s.writeBatch(batch) {
				return
			}
			full = len(batch) >= batchJobs
		}
	}
}

// writeBatch writes a batch, however long that takes, and reports whether it did before the recording ended.
func (s *Source) writeBatch(batch []record) bool {
	write := rows.Write{Entries: make([]*rows.Entry, len(batch))}
	for i, rec := range batch {
		write.Entries[i] = rec.entry
	}
	if s.PHP != nil {
		write.CallbacksFor = s.Fleet.ID
	}
	err := s.write(write, func(write *rows.Write) error {
		return s.health.retry(s.recording, func(ctx context.Context) error {
			for _, rec := range batch {
				// A hand-back may be for a claim that was never committed, or be written twice, so it needs its token.
				rec.entry.Unchallenged = rec.ends != nil && rec.entry.Event != rows.HandedBack && s.Fleet.Covers(rec.ends.claimedAt)
			}
			err := s.health.writes.try(func() error { return s.Store.Record(ctx, write) })
			if s.recorder.blamesOneJob(write, err) {
				return backoff.Permanent(err)
			}
			return err
		})
	})
	if err != nil {
		return false // Close reports what was not written
	}

	var settled, freed []*job
	for _, rec := range batch {
		if j := rec.ends; j != nil {
			s.reportEnding(j)
			s.oweCallbacks(j.ending.Callbacks, j.ending.Release != nil)
			settled = append(settled, j)
		}
		if rec.frees != nil {
			freed = append(freed, rec.frees)
		}
	}
	s.recorder.mu.Lock()
	s.recorder.settled, s.recorder.freed = append(s.recorder.settled, settled...), append(s.recorder.freed, freed...)
	s.recorder.mu.Unlock()
	for _, rec := range batch {
		if rec.written != nil {
			close(rec.written)
		}
	}
	if len(settled)+len(freed) > 0 {
		timing.Wake(s.recorder.wrote)
		s.wakeWorker()
	}
	return true
}

// blamesOneJob takes the outcome of a write. Once the database refuses result after result, it is at fault itself, and they are kept.
func (r *recorder) blamesOneJob(write *rows.Write, err error) bool {
	isResult := func(e *rows.Entry) bool { return e.Event.ChangesJob() && e.Failure.Class != refusedClass }
	refused, hasResult := database.IsRefusal(err), slices.ContainsFunc(write.Entries, isResult)
	switch {
	case hasResult && err == nil:
		r.refusals = 0
	case hasResult && refused && len(write.Entries) == 1:
		r.refusals++
		return r.refusals <= mostRefusals
	}
	return refused
}

const refusedClass = `QueuetyWorker\ResultRefused`

// write has commit write the entries, and announces them. If the database refuses them, it halves them until it has found
// the ones that it minds. A job that was to end is then buried with the cause. If that is refused too, or the job
// was to run again, it is left to stale recovery.
func (s *Source) write(write rows.Write, commit func(*rows.Write) error) error {
	tried := write
	tried.HasBurialListener = s.info().HasBurialListener
	err := commit(&tried)
	if err == nil {
		s.webhooks.Announce(&tried)
	}
	if !database.IsRefusal(err) {
		return err
	}
	if entries := write.Entries; len(entries) > 1 {
		write.Entries = entries[:len(entries)/2]
		if err := s.write(write, commit); err != nil {
			return err
		}
		write.Entries = entries[len(entries)/2:]
		return s.write(write, commit)
	}

	entry := write.Entries[0]
	s.health.report("a trigger or a constraint refuses to let a job be recorded", fmt.Errorf("job %d: %w", entry.Job.ID, err))
	entry.Applied = false
	if !entry.Event.ChangesJob() {
		return nil
	}
	if entry.Event.EndsJob() && entry.Failure.Class != refusedClass {
		entry.Event, entry.OwesBurial = rows.Buried, entry.Job.BelongsToEngine() || entry.OwesBurial
		entry.Failure = attempt.Failure{Class: refusedClass, Message: "The attempt has ended, but the database refuses to " + err.Error()}
	} else {
		entry.Event = rows.Dropped
	}
	return s.write(write, commit)
}

// reportEnding counts and logs a result that has been written.
func (s *Source) reportEnding(j *job) {
	ending := &j.ending
	if ending.Event == rows.HandedBack {
		return
	}
	s.attempts.Add(1)
	if s.Ended != nil {
		s.Ended(j.row.Lane.Queue, ending)
	}
	const longest = 500 // keeps a log line readable; the logs table has the whole message
	switch message := database.FitText(ending.Failure.Message, longest+len("…")); {
	case ending.Event == rows.Dropped:
		s.Log.Error("result dropped: the job stays processing until it is stale", "job", j.ID, "handler", j.Handler.Name, "error", message)
	case !ending.Applied && j.BelongsToEngine() && message != "":
		s.Log.Error("a step failed after its row was settled, so its workflow or state machine does not know",
			"job", j.ID, "handler", j.Handler.Name, "error", message)
	case !ending.Applied && ending.Event != rows.LeftToEngine:
		s.Log.Warn("result dropped: the job was buried, deleted or recovered while it ran", "job", j.ID, "handler", j.Handler.Name)
	case ending.Event == rows.Retried:
		s.Log.Warn("job failed", "job", j.ID, "handler", j.Handler.Name, "attempt", j.Attempt, "retry_in", ending.Delay, "error", message)
	case ending.Event == rows.Buried:
		s.Log.Warn("job buried", "job", j.ID, "handler", j.Handler.Name, "attempt", j.Attempt, "error", message)
	}
}
