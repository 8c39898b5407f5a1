package wpdb_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func TestOlderTableOfLimitsIsUpgradedIfItCanBe(t *testing.T) {
	t.Parallel()
	for name, obstruct := range map[string]func(*harness.Env){
		"upgraded": nil,
		"no right to alter": func(env *harness.Env) {
			env.DB.Server.Root.MustExecContext(env.T.Context(), "REVOKE ALTER ON "+env.DB.Name+".* FROM ?@'%'", env.DB.User)
		},
		"held by a dump": func(env *harness.Env) {
			env.DB.SQL.MustBeginTx(env.T.Context(), nil).MustExecContext(env.T.Context(), "SELECT * FROM wp_queuety_worker_limits")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, _ := newStore(t)
			env.Exec("ALTER TABLE wp_queuety_worker_limits DROP given_at")
			env.Exec("INSERT INTO wp_queuety_worker_limits VALUES ('old', 'dispatch', 1, 1000, 'plugins/shop.php', 2, NULL)")
			if obstruct != nil {
				obstruct(env)
			}

			store, err := wpdb.NewStore(t.Context(), env.Open(), rows.Scope{})
			require.NoError(t, err)
			require.NoError(t, store.Lacking)
			require.NoError(t, store.SaveRule(t.Context(), rows.Rule{Handler: "new", Source: rows.FromDispatch, Limit: policy.NewLimit(1, time.Second)}))
			given, err := store.RulesGiven(t.Context())
			require.NoError(t, err)

			assert.Nil(t, given[rows.Rule{Handler: "old", Source: rows.FromDispatch}])
			assert.Equal(t, obstruct == nil, given[rows.Rule{Handler: "new", Source: rows.FromDispatch}] != nil)
			assert.Equal(t, 2, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_limits WHERE origin IS NULL"))
		})
	}
}
