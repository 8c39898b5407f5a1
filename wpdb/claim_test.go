package wpdb_test

import (
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func TestClaimThatIsKeptAliveOutlastsASilentOne(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	config, err := mysql.ParseDSN(env.DB.DSN)
	require.NoError(t, err)
	config.Params = map[string]string{"wait_timeout": "5"}
	db, err := wpdb.Open(t.Context(), wpdb.Config{DSN: config.FormatDSN()})
	require.NoError(t, err)
	defer db.Close()
	store, err := wpdb.NewStore(t.Context(), db, rows.Scope{})
	require.NoError(t, err)
	env.AddMany(2, "any", "{}")
	lock := func(id int64) *wpdb.Claim {
		claim, err := store.BeginClaim(t.Context())
		require.NoError(t, err)
		t.Cleanup(claim.Close)
		locked, err := claim.Lock(t.Context(), []int64{id})
		require.NoError(t, err)
		require.Len(t, locked, 1)
		return claim
	}

	kept := lock(1)
	stop := kept.KeepAlive(t.Context())
	silent := lock(2)
	env.WaitFor("the server to end the silent claim", func() bool {
		return env.Int("SELECT COUNT(*) FROM (SELECT id FROM wp_queuety_jobs WHERE id = 2 FOR UPDATE SKIP LOCKED) free") == 1
	})
	stop()

	require.NoError(t, kept.Commit(t.Context()))
	assert.Error(t, silent.Commit(t.Context()))
}
