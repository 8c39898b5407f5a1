package queue

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestHalfDoneRecoveryLeavesNoJobLookingAlone(t *testing.T) {
	t.Parallel()
	orphans := make([]Orphan, 3*batchJobs+2)
	for count := range len(orphans) {
		left := count
		for _, batch := range recoveryBatches(orphans[:count]) {
			require.LessOrEqual(t, len(batch), batchJobs)
			left -= len(batch)
			require.NotEqual(t, 1, left, "of %d jobs", count)
		}
		require.Zero(t, left)
	}
}

func TestDeadWorkersOwnSourcesDecideWhetherItsJobRanAlone(t *testing.T) {
	t.Parallel()
	for want, deadShares := range map[string]bool{"pending": true, "buried": false} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, Forever)
			dead := newSource(f.config)
			require.NoError(t, dead.joinFleet(t.Context()))
			require.NoError(t, dead.Fleet.Advertise(t.Context(), func(a *fleet.Abilities) { a.OnlyQueue = !deadShares }))
			id := f.Add("held", "{}", harness.Columns{"status": "processing", "attempts": 1, "max_attempts": 1})
			f.Exec(`INSERT INTO wp_queuety_worker_claims SELECT id, TO_SECONDS(created_at), ?, 7, 1, 0, TRUE, 0, FALSE, NOW(), FALSE FROM wp_queuety_jobs`, dead.Fleet.ID)
			f.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, queue, event, attempt) VALUES (?, 'held', 'default', 'started', 1)`, id)
			f.Exec(`UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 MINUTE`)

			survivor := newSource(f.config)
			require.NoError(t, survivor.joinFleet(t.Context()))
			require.NoError(t, survivor.Fleet.Advertise(t.Context(), func(a *fleet.Abilities) { a.OnlyQueue = deadShares }))
			require.NoError(t, survivor.recoverDeadWorkers(t.Context(), func() bool { return true }))

			assert.Equal(t, want, f.Job(id).Status)
		})
	}
}
