package fleet_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// join returns a member of a fleet whose site has no queue.
func join(t *testing.T) (*harness.Env, *fleet.Membership) {
	t.Helper()
	env := harness.GoOnly(t)
	db := env.Database()
	require.NoError(t, schema.Prepare(t.Context(), db))
	env.Exec("DROP TABLE wp_queuety_worker_claims")
	m := fleet.NewMembership(db, fleet.ThisWorker(1, nil), fleet.Abilities{PHP: true})
	var sources sync.WaitGroup
	for range 3 {
		sources.Go(func() {
			assert.NoError(t, m.Beat(t.Context()))
			assert.NoError(t, m.Advertise(t.Context(), nil))
		})
	}
	sources.Wait()
	return env, m
}

func TestRestoredHeartbeatsStartANewGracePeriod(t *testing.T) {
	t.Parallel()
	env, m := join(t)
	env.WaitFor("a later beat", func() bool { return env.Int("SELECT beat_at < UTC_TIMESTAMP(3) FROM wp_queuety_worker_workers") == 1 })
	m.Age(fleet.Grace)
	require.NoError(t, m.Beat(t.Context()))
	require.True(t, m.MayJudge())

	env.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 HOUR")
	m.Age(0)
	require.NoError(t, m.Beat(t.Context()))

	assert.False(t, m.MayJudge())
}

func TestAbilitiesAreWrittenWhenTheyChangeOrMayBeGone(t *testing.T) {
	t.Parallel()
	env, m := join(t)
	writes := func(change func(*fleet.Abilities)) bool {
		env.Exec("DELETE FROM wp_queuety_worker_state WHERE name LIKE 'abilities:%'")
		require.NoError(t, m.Advertise(t.Context(), change))
		return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_state WHERE name LIKE 'abilities:%'") == 1
	}
	assert.False(t, writes(nil))
	assert.True(t, writes(func(a *fleet.Abilities) { a.Problem = "none" }))

	env.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 HOUR")
	dead, err := fleet.DeadWorkers(t.Context(), env.Database())
	require.NoError(t, err)
	require.Equal(t, []int64{m.ID}, dead)
	require.NoError(t, fleet.Dismiss(t.Context(), env.Database(), m.ID))
	m.Age(0)
	require.NoError(t, m.Beat(t.Context()))
	assert.True(t, writes(nil))
}

func TestWorkerLeavesUnlessASourceHasResultsUnwritten(t *testing.T) {
	t.Parallel()
	for stays := range 2 {
		env, m := join(t)
		if stays == 1 {
			m.Stay()
		}
		m.Leave(t.Context())
		assert.Equal(t, stays, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_workers"))
	}
}
