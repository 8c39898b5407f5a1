package rig_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestCrashedServerComesBackWithItsPortAndData(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	server := rigtest.Server(t, rig.ServerOptions{Durable: true})
	db, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	defer db.SQL.Close()
	db.SQL.MustExecContext(t.Context(), "CREATE TABLE kept SELECT 7 AS id")

	require.NoError(t, server.Crash())
	require.Error(t, db.SQL.PingContext(t.Context()))
	require.NoError(t, server.Restart(t.Context()))

	assert.Equal(t, "7", queryString(t, db.SQL, "SELECT id FROM kept"))
}
