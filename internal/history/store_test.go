package history

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func newTables(t *testing.T) *database.DB {
	db, err := database.Open(t.Context(), database.Config{DSN: rigtest.Database(t).DSN})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	require.NoError(t, schema.Migrate(t.Context(), db, schema.OfHooks))
	return db
}

func writeAndRead(t *testing.T, db *database.DB, runs ...Run) []*Run {
	require.NoError(t, db.Transact(t.Context(), func(tx *database.Tx) error { return Write(t.Context(), tx, runs) }))
	all, err := Read(t.Context(), db, `ORDER BY id`)
	require.NoError(t, err)
	return all
}

func TestRunComesBackAsWrittenAndItsRetryIsNotStartedOver(t *testing.T) {
	t.Parallel()
	db, now, memory := newTables(t), time.Now().UTC().Truncate(time.Millisecond), int64(12)
	run := Run{
		ID: 1, Token: 5, Claim: 6, WorkerID: 7, Kind: Event, Hook: "it's_😀", Attempt: 1, Outcome: Failed, DueAt: now, StartedAt: now, EndedAt: now,
		WaitedFor: "a slot", Failure: attempt.Failure{Class: "E", Message: "m", Trace: "t"},
		Report: attempt.Report{Arguments: []byte("a:1:{i:0;s:2:\"\xff\x00\";}"), Plugin: "shop", Printed: "text", MemoryKB: &memory},
	}
	retry := *run.Retry(now)
	assert.Equal(t, &run, writeAndRead(t, db, run, retry)[0])

	started := retry
	started.Outcome, started.StartedAt = Running, now
	writeAndRead(t, db, started)
	all := writeAndRead(t, db, run, retry)

	require.Len(t, all, 2)
	assert.Equal(t, []any{Running, 2, run.Arguments}, []any{all[1].Outcome, all[1].Attempt, all[1].Arguments})
}

func TestTextThatFitsNoColumnIsStoredAllTheSame(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("é\xff", 100_000)
	run := Run{
		Token: 1, Kind: Action, Hook: text, Group: text, Outcome: Failed, DueAt: time.Unix(0, 0), WaitedFor: text,
		Failure: attempt.Failure{Class: text, Message: text, Trace: text}, Report: attempt.Report{Arguments: []byte("[]"), Plugin: text, Printed: text},
	}

	all := writeAndRead(t, newTables(t), run)

	require.Len(t, all, 1)
	assert.False(t, all[0].CanRetry(), "it would fire another hook")
}

func TestTrimKeepsRecentFailuresAndTheLastSuccesses(t *testing.T) {
	t.Parallel()
	db, now := newTables(t), time.Now()
	old := now.AddDate(0, 0, -KeptDays-1)
	runs := []Run{
		{Hook: "busy", Outcome: Failed, EndedAt: now},
		{Hook: "rare", Outcome: Succeeded, EndedAt: now},
		{Hook: "old", Outcome: Failed, EndedAt: old},
		{Hook: "paused", Outcome: Waiting},
	}
	for range KeptSuccesses + 10 {
		runs = append(runs, Run{Hook: "busy", Outcome: Succeeded, EndedAt: now})
	}
	for i := range runs {
		runs[i].Token, runs[i].Kind, runs[i].DueAt = int64(i+1), Action, old
	}
	writeAndRead(t, db, runs...)

	require.NoError(t, Trim(t.Context(), db, []string{"busy", "rare"}))

	left, tokens := map[string]int{}, map[int64]bool{}
	for _, run := range writeAndRead(t, db) {
		left[run.Hook+" "+string(run.Outcome)]++
		tokens[run.Token] = true
	}
	assert.Equal(t, map[string]int{"busy failed": 1, "busy succeeded": KeptSuccesses, "rare succeeded": 1, "paused waiting": 1}, left)
	assert.True(t, tokens[int64(len(runs))], "the newest stays")
}
