package wpdb_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/e2e/harness"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func TestSkipTakenPassesOnlyJobsThatAreBeingClaimed(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	store, err := wpdb.NewStore(t.Context(), env.Open(), rows.Scope{Queues: []string{"default"}})
	require.NoError(t, err)
	env.AddMany(6, "any", "{}")
	// Job 4 has been in a crash, which leaves it a claim without a worker.
	env.Exec("INSERT INTO wp_queuety_worker_claims VALUES (4, 0, 0, 0, 1, 1, 0, 0, 0, NOW())")
	skip := func(after, through int64) int64 {
		skipped, err := store.SkipTaken(t.Context(), rows.Lane{}, after, through)
		require.NoError(t, err)
		return skipped
	}

	claim, err := store.BeginClaim(t.Context())
	require.NoError(t, err)
	require.NoError(t, claim.Take(t.Context(), 7, []*attempt.Job{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 5}, {ID: 6}}))
	assert.EqualValues(t, 3, skip(0, 6), "up to the first free job")
	assert.EqualValues(t, 6, skip(4, 6), "to the end if none is free")

	claim.Close()
	assert.EqualValues(t, 0, skip(0, 6), "nowhere once the claim is undone")
}
