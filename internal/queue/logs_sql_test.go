package queue_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

func TestFreeRetriesAreCountedByTheirKeyOrAnEarlierReleasesMessage(t *testing.T) {
	t.Parallel()
	env, store := newStore(t)
	for _, context := range []string{
		`{"message":"Any wording","free_retry":true}`,
		`{"message":"It was told to retry later, so this attempt is not counted (1 of 20): 429"}`,
		`{"message":"A handler's text with {\"free_retry\":true}"}`,
	} {
		env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, queue, event, context) VALUES (1, 'a', 'default', 'retried', ?)`, context)
	}

	had, err := store.CountFreeRetries(t.Context(), &attempt.Job{ID: 1})
	require.NoError(t, err)
	assert.Equal(t, 2, had)
}
