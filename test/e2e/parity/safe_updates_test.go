package parity_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// The scenarios are those in which the bridge's PHP runs statements, on connections that keep the server's settings.
func TestSameUnderSafeUpdates(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	db, err := rigtest.Server(t, rig.ServerOptions{}).NewDatabase(t.Context())
	require.NoError(t, err)
	defer db.SQL.Close()
	pool := make(sites, 1)
	pool <- harness.On(t, db, rigtest.Site(t, db, siteOptions("")))

	for _, name := range []string{"batch-failure", "chain-catch", "middleware-locks", "rate-limit", "schedules", "stale", "workflow-for-each"} {
		t.Run(name, func(t *testing.T) {
			topic, _, _ := strings.Cut(name, "-")
			first := map[string]upkeep{"stale": recovery, "schedules": schedules}[topic]
			s := pool.seed(t, `require PARITY_DIR . '/same/`+name+`.php';`)
			s.drainByPlugin(first)
			theirs := s.dump()
			s.rewind()

			db.Server.Root.MustExecContext(t.Context(), "SET GLOBAL sql_safe_updates = 1, GLOBAL sql_select_limit = 1000, GLOBAL max_join_size = 1000000")
			defer db.Server.Root.MustExecContext(t.Context(), "SET GLOBAL sql_safe_updates = 0")
			s.drainByUs(first)
			assert.Equal(t, theirs, s.dump())
		})
	}
}
