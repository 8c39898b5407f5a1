package wpdb

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestReadOnlyServerIsNamedAndItsConnectionsAreDropped(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), rigtest.Server(t, rig.ServerOptions{})
	database, err := server.NewDatabase(ctx)
	require.NoError(t, err)
	defer database.SQL.Close()
	db, err := Open(ctx, Config{DSN: database.DSN})
	require.NoError(t, err)
	defer db.Close()
	db.pool.MustExecContext(ctx, `CREATE TABLE numbers (n INT)`)

	writes := map[string]func() error{
		"statement": func() error {
			_, err := db.pool.ExecContext(ctx, `INSERT INTO numbers VALUES (?)`, 1)
			return err
		},
		"prepared": func() error {
			stmt, err := db.pool.PrepareContext(ctx, `INSERT INTO numbers VALUES (?)`)
			if err != nil {
				return err
			}
			defer stmt.Close()
			_, err = stmt.ExecContext(ctx, 1)
			return err
		},
		"locking read": func() error {
			tx, err := db.begin(ctx)
			require.NoError(t, err)
			defer tx.end()
			return tx.SelectContext(ctx, new([]int), `SELECT n FROM numbers FOR UPDATE`)
		},
	}
	switches := []string{"read_only"}
	if rigtest.Engine(t) == rig.MySQL {
		switches = append(switches, "super_read_only")
	}
	for _, name := range switches {
		for kind, write := range writes {
			require.NoError(t, write(), kind)
			server.Root.MustExecContext(ctx, "SET GLOBAL "+name+" = ON")

			err := write()

			require.ErrorContains(t, err, "the database is read-only (Error 1290", kind)
			assert.Zero(t, errorNumber(err), "it must pass for an outage, not for a fault of the statement")
			assert.Zero(t, db.pool.Stats().OpenConnections, kind)
			server.Root.MustExecContext(ctx, "SET GLOBAL read_only = OFF")
		}
	}
}
