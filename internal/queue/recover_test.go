package queue

import (
	"testing"

	"github.com/stretchr/testify/require"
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
