package hooks

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestStopWaitsForTheRunAndStartsNoOther(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	gate := m.newGate()
	m.add(5, "a", "g")
	source, abort, done := m.source(false), make(chan struct{}), make(chan error)
	go func() { done <- engine.New(2, source).Run(t.Context(), abort) }()
	rigtest.WaitFor(t, "the history to show the run", func() bool { return len(m.history()) == 1 })
	require.Equal(t, []history.Outcome{history.Running}, m.outcomes())

	close(abort) // as when the time that jobs get is up
	<-source.claiming.Done()
	gate.open()

	require.NoError(t, <-done)
	assert.Equal(t, []history.Outcome{history.Succeeded}, m.outcomes())
	assert.Equal(t, []int{4, 0}, []int{m.dueCount(), m.count("worker_hook_claims")})
}

func TestFlushRunsWhatAnotherSourceSchedules(t *testing.T) {
	t.Parallel()
	actions := newMemory(t, history.Action)
	events := memoryOn(t, actions.db, history.Event)
	actions.add(50, "a", "g")
	actions.callback = func(*Run) attempt.Result {
		events.add(1, "e", "")
		return succeeded
	}

	require.NoError(t, engine.New(4, events.source(true), actions.source(true)).Run(t.Context(), nil))

	assert.Len(t, events.starts("e"), 50)
}

func TestFlushEndsOnAnError(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	m.look = func(context.Context) error { return errors.New("no boot") }
	require.EqualError(t, engine.New(1, m.source(true)).Run(t.Context(), nil), "cannot run actions: no boot")
}

func TestLockedScheduleHoldsUpNoOtherSource(t *testing.T) {
	t.Parallel()
	actions := newMemory(t, history.Action)
	events := memoryOn(t, actions.db, history.Event)
	events.look = func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	actions.add(100, "a", "g")

	actions.work(1, events.source(false))

	actions.awaitStarts("a", 100)
}

func TestLineStaysTakenUntilItsClaimIsSettled(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	var tries atomic.Int64
	m.release = func(context.Context) error {
		if tries.Add(1) > 2 {
			return nil
		}
		assert.Len(t, m.starts("a"), 1)
		return errors.New("the database is away")
	}
	m.add(2, "a", "g")

	m.work(2)

	m.awaitStarts("a", 2)
}

// abandon leaves what a worker does that dies in a run of the hook a, in the group g.
func (m *memory) abandon(workerID int64) {
	m.exec(`INSERT INTO `+m.db.Table("worker_hook_claims")+` (token, worker_id, kind, line, note) VALUES (7, ?, 'action', 'group:g', '')`, workerID)
	require.NoError(m.t, m.db.Transact(m.t.Context(), func(tx *database.Tx) error {
		return history.Write(m.t.Context(), tx, []history.Run{{
			Token: 8, Claim: 7, WorkerID: workerID, Kind: m.kind, Hook: "a", Group: "g", Attempt: 1, Outcome: history.Running,
			DueAt: time.Now(), StartedAt: time.Now(), Report: attempt.Report{Arguments: []byte("99")},
		}})
	}))
}

func TestDeadWorkersRunIsLostAndItsLineFreed(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	m := newMemory(t, history.Action)
	m.rule("a", admission.HookRule{Attempts: 2, Backoff: time.Millisecond})
	m.abandon(1)
	m.add(1, "b", "g")
	_, stopFirst := m.work(1)
	_, stopSecond := m.work(1)

	m.awaitStarts("g", 2)
	stopFirst()
	stopSecond()

	assert.ElementsMatch(t, []int64{1, 99}, m.starts("g"))
	assert.Equal(t, []history.Outcome{history.Lost, history.Succeeded, history.Succeeded}, m.outcomes())
}

func TestClaimThatARestoreBringsBackIsSettled(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	source, _ := m.work(1)

	m.abandon(source.Fleet.ID)

	rigtest.WaitFor(t, "the claim to end", func() bool { return m.count("worker_hook_claims") == 0 })
	assert.Equal(t, []history.Outcome{history.Lost}, m.outcomes())
}

func TestMissingPluginHoldsWorkForABoundedTime(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Event)
	m.missing = []string{filepath.Join(t.TempDir(), "shop.php")}
	m.add(3, "a", "")
	source, stop := m.work(2)
	m.awaitWait(source, "a", "the missing file "+m.missing[0])
	stop()
	require.Empty(t, m.starts("a"))

	m.exec(`UPDATE `+m.db.Table("worker_state")+` SET value = CONCAT(UNIX_TIMESTAMP() - ?, SUBSTRING(value, 11)) WHERE name LIKE 'missing:%'`,
		int(longestBrokenDeploy.Seconds()))

	assert.Empty(t, m.flush(2))
	assert.Len(t, m.starts("a"), 3)
}

func TestFileThatDoesNotParseHoldsItsHookUntilItChanges(t *testing.T) {
	t.Parallel()
	m, file := newMemory(t, history.Action), filepath.Join(t.TempDir(), "task.php")
	require.NoError(t, os.WriteFile(file, []byte("<?php func"), 0o600))
	require.NoError(t, os.Chtimes(file, time.Time{}, time.Now().Add(-time.Minute)))
	m.callback = func(run *Run) attempt.Result {
		if code, _ := os.ReadFile(file); run.Hook == "other" || string(code) == "<?php" {
			return succeeded
		}
		return attempt.Result{Verdict: attempt.Failed, Failure: attempt.Failure{Class: "ParseError", Trace: file + "(1)\n#0 {main}"}}
	}
	m.add(5, "a", "g")
	m.add(1, "other", "g")
	source, _ := m.work(2)
	m.awaitStarts("other", 1)
	m.awaitWait(source, "a", file+" to be mended")
	require.Len(t, m.starts("a"), 1)

	require.NoError(t, os.WriteFile(file, []byte("<?php"), 0o600))

	m.awaitStarts("a", 5)
}
