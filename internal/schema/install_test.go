package schema_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func runInstallSchema(t *testing.T, config database.Config) error {
	t.Helper()
	db, err := database.Open(t.Context(), config)
	require.NoError(t, err)
	defer db.Close()
	return schema.Install(t.Context(), db)
}

// tableDefinitions maps the name of each table with the given prefix to its SHOW CREATE TABLE.
func tableDefinitions(t *testing.T, target *rig.Database, prefix string) map[string]string {
	t.Helper()
	var names []string
	require.NoError(t, target.SQL.SelectContext(t.Context(), &names, "SHOW TABLES LIKE '"+prefix+"%'"))

	definitions := map[string]string{}
	for _, name := range names {
		var definition string
		row := target.SQL.QueryRowContext(t.Context(), "SHOW CREATE TABLE "+name)
		require.NoError(t, row.Scan(new(string), &definition))
		definitions[name] = definition
	}
	return definitions
}

func TestInstallSchemaEqualsThePlugins(t *testing.T) {
	t.Parallel()
	theirs, ours := rigtest.Database(t), rigtest.Database(t)
	rigtest.Site(t, theirs, rig.SiteOptions{Plugin: rig.PluginActive})

	require.NoError(t, runInstallSchema(t, database.Config{DSN: ours.DSN}))

	want, got := tableDefinitions(t, theirs, "wp_queuety_"), tableDefinitions(t, ours, "")
	require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)))
	for name := range want {
		assert.Equal(t, want[name], got[name])
	}
}

func TestInstallSchemaAddsOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	target := rigtest.Database(t)
	config := database.Config{DSN: target.DSN}
	require.NoError(t, runInstallSchema(t, config))
	target.SQL.MustExecContext(t.Context(), "INSERT INTO wp_queuety_jobs (handler, payload) VALUES ('kept', '{}')")
	target.SQL.MustExecContext(t.Context(), "ALTER TABLE wp_queuety_jobs DROP INDEX idx_batch")
	before := tableDefinitions(t, target, "")
	require.Len(t, before, 16)
	target.SQL.MustExecContext(t.Context(), "DROP TABLE wp_queuety_locks")

	require.NoError(t, runInstallSchema(t, config))

	assert.Equal(t, before, tableDefinitions(t, target, ""))
	var handlers []string
	require.NoError(t, target.SQL.SelectContext(t.Context(), &handlers, "SELECT handler FROM wp_queuety_jobs"))
	assert.Equal(t, []string{"kept"}, handlers)
}

func TestInstallSchemaUsesTheConfiguredNames(t *testing.T) {
	t.Parallel()
	target := rigtest.Database(t)

	require.NoError(t, runInstallSchema(t, database.Config{
		DSN: target.DSN, TablePrefix: "blog_", Tables: map[string]string{"jobs": "blog_tasks"},
	}))

	assert.Len(t, tableDefinitions(t, target, "blog_queuety_"), 15)
	assert.Contains(t, tableDefinitions(t, target, "")["blog_tasks"], "idx_queue_claim")
}

func TestInstallSchemaReportsAMissingPrivilege(t *testing.T) {
	t.Parallel()
	target := rigtest.Database(t)
	target.Server.Root.MustExecContext(t.Context(), "REVOKE CREATE ON "+target.Name+".* FROM ?@'%'", target.User)

	require.ErrorContains(t, runInstallSchema(t, database.Config{DSN: target.DSN}), "CREATE command denied")
}
