package rig_test

import (
	"path/filepath"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func queryString(t *testing.T, db *sqlx.DB, query string, args ...any) string {
	t.Helper()
	var value string
	require.NoError(t, db.GetContext(t.Context(), &value, query, args...))
	return value
}

func TestServerDefaults(t *testing.T) {
	t.Parallel()
	root := rigtest.Database(t).Server.Root

	assert.Equal(t, "+00:00", queryString(t, root, "SELECT @@time_zone"))
	assert.Equal(t, "0", queryString(t, root, "SELECT @@innodb_flush_log_at_trx_commit"))
	assert.Equal(t, "localhost", queryString(t, root, "SELECT GROUP_CONCAT(host) FROM mysql.user WHERE user = 'root'"))
	assert.Equal(t, rigtest.Engine(t).String(),
		queryString(t, root, "SELECT IF(VERSION() LIKE '%MariaDB%', 'MariaDB', 'MySQL')"))
}

func TestServerFollowsOptionsAndLeavesNothing(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	server := rigtest.Server(t, rig.ServerOptions{Durable: true, Args: []string{"--default-time-zone=+05:30"}})

	assert.Equal(t, "+05:30", queryString(t, server.Root, "SELECT @@time_zone"))
	assert.Equal(t, "1", queryString(t, server.Root, "SELECT @@innodb_flush_log_at_trx_commit"))

	require.NoError(t, server.Stop())
	assert.NoDirExists(t, filepath.Dir(server.Socket))
}

func TestServerThatCannotStartSaysWhy(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	_, err := rig.StartServer(t.Context(), rig.ServerOptions{Engine: rigtest.Engine(t), Args: []string{"--no-such-thing"}})
	require.ErrorContains(t, err, "unknown option '--no-such-thing'")
}

func TestDatabaseIsDroppedDespiteAnOpenTransaction(t *testing.T) {
	t.Parallel()
	db := rigtest.Database(t)
	pool, err := sqlx.ConnectContext(t.Context(), "mysql", db.DSN)
	require.NoError(t, err)
	defer pool.Close()
	pool.MustExecContext(t.Context(), "CREATE TABLE held (id int)")
	pool.MustBeginTx(t.Context(), nil).MustExecContext(t.Context(), "INSERT INTO held VALUES (1)")

	require.NoError(t, db.Close())

	assert.Equal(t, "0",
		queryString(t, db.Server.Root, "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", db.Name))
}
