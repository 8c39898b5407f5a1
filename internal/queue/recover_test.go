package queue

import (
	"testing"
	"time"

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
			f.config.SharesWorker = deadShares
			dead := New(f.config)
			require.NoError(t, dead.joinFleet(t.Context()))
			id := f.Add("held", "{}", harness.Columns{"status": "processing", "attempts": 1, "max_attempts": 1})
			f.Exec(`INSERT INTO wp_queuety_worker_claims SELECT id, TO_SECONDS(created_at), ?, 7, 1, 0, TRUE, 0, FALSE, NOW(), FALSE FROM wp_queuety_jobs`, dead.self.ID)
			f.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, queue, event, attempt) VALUES (?, 'held', 'default', 'started', 1)`, id)
			f.Exec(`UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 MINUTE`)

			f.config.SharesWorker = !deadShares
			survivor := New(f.config)
			require.NoError(t, survivor.joinFleet(t.Context()))
			survivor.lease.since = time.Now().Add(-2 * fleet.Grace)
			require.NoError(t, survivor.recoverDeadWorkers(t.Context()))

			assert.Equal(t, want, f.Job(id).Status)
		})
	}
}
