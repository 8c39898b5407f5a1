package database

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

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
			tx, err := db.Begin(ctx)
			require.NoError(t, err)
			defer tx.End()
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
			assert.Zero(t, ErrorNumber(err), "it must pass for an outage, not for a fault of the statement")
			assert.Zero(t, db.pool.Stats().OpenConnections, kind)
			server.Root.MustExecContext(ctx, "SET GLOBAL read_only = OFF")
		}
	}
}

// Galera raises this error at any statement, or between two rows, and the transaction is then gone.
func TestNoStatementFollowsAConflict(t *testing.T) {
	t.Parallel()
	ctx, database := t.Context(), rigtest.Database(t)
	db, err := Open(ctx, Config{DSN: database.DSN})
	require.NoError(t, err)
	defer db.Close()
	db.pool.MustExecContext(ctx, `CREATE TABLE numbers (n INT PRIMARY KEY)`)
	db.pool.MustExecContext(ctx, `INSERT INTO numbers VALUES (1), (2)`)
	database.Server.Root.MustExecContext(ctx, `CREATE FUNCTION `+database.Name+`.conflict(n INT) RETURNS INT NO SQL
		BEGIN IF n = 2 THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF; RETURN n; END`)

	for kind, statement := range map[string]func(*Tx) error{
		"write": func(tx *Tx) error {
			_, err := tx.ExecContext(ctx, `UPDATE numbers SET n = conflict(n)`)
			return err
		},
		"later row": func(tx *Tx) error {
			return tx.SelectContext(ctx, new([]int), `SELECT conflict(n) FROM numbers`)
		},
		"unread row": func(tx *Tx) error { return tx.GetContext(ctx, new(int), `SELECT conflict(n) FROM numbers`) },
	} {
		tx, err := db.Begin(ctx)
		require.NoError(t, err)
		_ = statement(tx) // as by a caller that goes on without a count
		_, err = tx.ExecContext(ctx, `DO 1`)
		tx.End()
		require.Error(t, err, kind)
	}
}
