package queue_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPruneWaitsForNoClaim(t *testing.T) {
	t.Parallel()
	env, store := newStore(t)
	const insert = "INSERT INTO wp_queuety_worker_claims VALUES (?, 0, ?, 0, 1, 1, 0, 0, 0, NOW(), 0)"
	for id := range 9 {
		env.Exec(insert, id+1, 0)
	}
	claim, err := env.DB.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = claim.ExecContext(t.Context(), insert, 10, 7)
	require.NoError(t, err)

	require.NoError(t, store.Prune(t.Context()))

	require.NoError(t, claim.Commit())
	assert.Equal(t, 10, env.Int("SELECT SUM(job_id) FROM wp_queuety_worker_claims"), "only the live claim is left")
}
