package schema_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// restored has what a release wrote: limits from each source, the claim of a killed worker and a batch's callbacks.
// d159576 also had a quota and a hold. The clock of the DB stands half a minute after the dump.
func restored(t *testing.T, release string) (*harness.Env, *database.DB) {
	t.Helper()
	env := harness.GoOnly(t)
	dump, err := os.ReadFile(rigtest.Fixture("dumps/" + release + ".sql"))
	require.NoError(t, err)
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(dump), ";\n"), ";\n") {
		env.Exec(statement)
	}
	now := env.Int("SELECT TIMESTAMPDIFF(SECOND, '1970-01-01', MAX(beat_at)) + 30 FROM wp_queuety_worker_workers")
	db, err := database.Open(t.Context(), database.Config{DSN: fmt.Sprint(env.DB.DSN, "?timestamp=", now)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return env, db
}

func migrate(ctx context.Context, db *database.DB) error {
	_, err := queue.NewStore(ctx, db, nil)
	return err
}

func assertLatestFormat(env *harness.Env) {
	env.T.Helper()
	const columns = `SELECT CONCAT_WS(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name, column_key)
		FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name LIKE 'wp_queuety_worker%'
			AND table_name <> 'wp_queuety_worker_network' ORDER BY table_name, ordinal_position`
	fresh := harness.GoOnly(env.T)
	require.NoError(env.T, migrate(env.T.Context(), fresh.Database()))
	assert.Equal(env.T, fresh.Column(columns), env.Column(columns))
	assert.Equal(env.T, 2, env.Int("SELECT value FROM wp_queuety_worker_state WHERE name = 'format'"))
}

func TestWhatAReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	for release, hasQuotas := range map[string]bool{"87a2b84": false, "d159576": true} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			env, db := restored(t, release)
			before := env.Checksums()

			store, err := queue.NewStore(ctx, db, nil)
			require.NoError(t, err)

			assertLatestFormat(env)
			after := env.Checksums()
			for _, changed := range []string{"state", "limits", "claims", "quota_keys"} {
				delete(before, env.DB.Name+".wp_queuety_worker_"+changed)
			}
			assert.Subset(t, after, before)

			rules, err := admission.Rules(ctx, store.DB)
			require.NoError(t, err)
			var limits []string
			for _, rule := range rules {
				limits = append(limits, fmt.Sprint(rule.Handler, " ", rule.Source, " ", rule.Limit, rule.Limit.Further))
			}
			assert.Subset(t, limits, []string{
				"api operator 5 in 60s", "newsletter dispatch 2 in 3600s", "mail config 50 in 600s",
				`Limits\Throttled middleware 3 in 60s` + map[bool]string{true: " 10/3600000"}[hasQuotas],
			})
			given, err := admission.RulesGiven(ctx, store.DB)
			require.NoError(t, err)
			assert.Equal(t, hasQuotas, given[rows.Rule{Handler: "newsletter", Source: rows.FromDispatch}] != nil, "no date is made up")

			dead, err := store.DeadWorkers(ctx)
			require.NoError(t, err)
			require.Len(t, dead, 1)
			orphans, err := store.Orphans(ctx, dead[0], nil)
			require.NoError(t, err)
			require.Len(t, orphans, 1)
			assert.Equal(t, "Slow", orphans[0].Job.Handler.Name)
			assert.True(t, orphans[0].Started)
			assert.False(t, orphans[0].Returned)

			callbacks, err := store.TakeCallbacks(ctx, 1, func(attempt.Callback) bool { return false })
			require.NoError(t, err)
			assert.Len(t, callbacks, 2)

			if hasQuotas {
				quotas, _, err := admission.QuotaRules(ctx, store.DB)
				require.NoError(t, err)
				require.Len(t, quotas, 1)
				assert.Equal(t, "crm 40/10s 10000/1d --per=account", quotas[0].Quotas[0].String())
				held, err := admission.Release(ctx, store.DB, admission.KeyBucket("crm", "acme"), admission.KeyBucket("crm", "acme"))
				require.NoError(t, err)
				assert.EqualValues(t, 1, held)
			}
		})
	}
}

func TestInterruptedMigrationGoesOn(t *testing.T) {
	t.Parallel()
	// A reader of a table keeps the migration from changing it.
	for _, table := range []string{"wp_queuety_worker_limits", "wp_queuety_worker_claims"} {
		t.Run(table, func(t *testing.T) {
			t.Parallel()
			env, db := restored(t, "87a2b84")
			dump := env.DB.SQL.MustBeginTx(t.Context(), nil)
			dump.MustExecContext(t.Context(), "SELECT * FROM "+table)
			require.ErrorContains(t, migrate(t.Context(), db), "a dump or an open transaction")
			require.NoError(t, dump.Rollback())
			assert.Equal(t, 1, env.Int("SELECT value FROM wp_queuety_worker_state WHERE name = 'format'"))

			require.NoError(t, migrate(t.Context(), db))

			assertLatestFormat(env)
			assert.Zero(t, env.Int("SELECT COUNT(further_windows) + COUNT(given_at) FROM wp_queuety_worker_limits"))
		})
	}
}

func TestWorkersThatStartTogetherAllOpen(t *testing.T) {
	t.Parallel()
	env, db := restored(t, "87a2b84")
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() { assert.NoError(t, migrate(t.Context(), db)) })
	}
	workers.Wait()
	assertLatestFormat(env)
}

func TestUserWhoMayNotMigrateIsToldWhoMay(t *testing.T) {
	t.Parallel()
	env, _ := restored(t, "d159576")
	env.GrantOnly("SELECT, INSERT, UPDATE, DELETE, CREATE")
	before := env.Checksums()

	require.ErrorContains(t, migrate(t.Context(), env.Database()), "schema upgrade --dsn=")

	assert.Subset(t, env.Checksums(), before, "it may create the new tables, but change none")
}

func TestNewTablesNeedNoAlter(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.GrantOnly("SELECT, INSERT, UPDATE, DELETE, CREATE")
	require.NoError(t, migrate(t.Context(), env.Database()))
}

func TestNetworksTableHasAFormatOfItsOwn(t *testing.T) {
	t.Parallel()
	env, _ := restored(t, "d159576")
	open := func() error {
		return network.NewTables(env.Database(), site.Network{Prefix: "wp_"}, nil).PrepareFleet(t.Context())
	}
	workers, err := network.NewTables(env.Database(), site.Network{Prefix: "wp_"}, nil).Workers(t.Context())
	require.NoError(t, err)
	require.Len(t, workers, 1)
	env.GrantOnly("SELECT, INSERT, UPDATE, DELETE")
	require.NoError(t, open())

	assert.Equal(t, []string{"1", "2"}, env.Column("SELECT value FROM wp_queuety_worker_state WHERE name LIKE '%format' ORDER BY name"))
	env.Exec("DROP TABLE wp_queuety_worker_network")
	require.ErrorContains(t, open(), "--network")
	env.Exec("UPDATE wp_queuety_worker_state SET value = 3 WHERE name = 'network_format'")
	require.ErrorContains(t, open(), "upgrade queuety-worker")
}
