package app_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestDoctorsFixesMendTheTables(t *testing.T) {
	env := goOnly(t)
	env.Exec("ALTER TABLE wp_queuety_jobs DROP COLUMN cost_units, DROP INDEX idx_queue_claim")
	env.Exec("ALTER TABLE wp_queuety_logs DROP INDEX idx_created")
	env.Exec("ALTER TABLE wp_queuety_batches ENGINE=MyISAM")
	env.Exec("ALTER TABLE wp_queuety_schedules DROP INDEX idx_handler")
	env.Exec("DROP TABLE wp_queuety_signals")

	found := doctor(env)

	assert.Contains(t, found.require(t, "tables", "broken", "jobs lacks cost_units, idx_queue_claim").Fix, "schema upgrade")
	found.require(t, "tables", "broken", "logs lacks idx_created")
	found.require(t, "tables", "broken", "MyISAM")
	found.require(t, "tables", "warning", "schedules lacks idx_handler")
	found.require(t, "tables", "warning", "wp_queuety_signals")
	applyFixes(env, found)
	assert.Equal(t, []string{"database", "time-zone", "connections", "grants", "tables", "handlers", "queues"}, doctor(env).with("ok"))

	env.MustRun("recover")
	env.Exec("UPDATE wp_queuety_worker_state SET value = 99 WHERE name = 'format'")
	doctor(env).require(t, "tables", "broken", "format 99")
}

func TestDoctorsFixesMendTheGrants(t *testing.T) {
	env := goOnly(t)
	env.GrantOnly("INSERT")
	doctor(env).require(t, "grants", "broken", "lacks SELECT")

	env.GrantOnly("SELECT")
	found := doctor(env)
	found.require(t, "grants", "broken", "lacks UPDATE on wp_queuety_jobs")
	found.require(t, "grants", "broken", "lacks INSERT on wp_queuety_logs")
	found.require(t, "grants", "warning", "lacks DELETE")
	found.require(t, "grants", "broken", "lacks CREATE")
	applyFixes(env, found)
	doctor(env).require(t, "grants", "ok", env.DB.User)
	env.Add("go", `{}`)
	assert.Contains(t, env.MustRun("flush"), "Flushed 1 jobs.")

	env.GrantOnly("SELECT, INSERT, UPDATE, DELETE")
	doctor(env).require(t, "grants", "ok", env.DB.User) // the worker's own tables are there now
	env.GrantOnly("SELECT, INSERT, UPDATE")
	doctor(env).require(t, "grants", "broken", "lacks DELETE on wp_queuety_worker_")
}

func TestDoctorFindsWhatNobodyServes(t *testing.T) {
	env := goOnly(t)
	env.Work("--queue=mail")
	env.Exec("INSERT INTO wp_queuety_worker_handlers VALUES ('resize', ?), ('elsewhere', ?)", harness.Ago(day), harness.Ago(0))
	later := harness.Columns{"available_at": harness.Ago(-day)}
	env.AddMany(2, "resize", `{}`, later, harness.Columns{"queue": "Mail"})
	env.Add("elsewhere", `{}`, later, harness.Columns{"queue": "images"})
	env.Add("go", `{}`, later)
	env.Add("GO", `{}`, later)

	found := doctor(env)

	found.require(t, "handlers", "warning", "resize (2 pending jobs) is kept for a Go worker")
	found.require(t, "handlers", "warning", `no worker has ["GO"] in Go`)
	found.require(t, "queues", "warning", "the queue images (1 pending job)")
	assert.NotContains(t, fmt.Sprint(found), "queue Mail")
	doctor(env, "--queue=default, images").require(t, "queues", "ok", "1 is alive")
}

func TestDoctorReadsTheServersSettings(t *testing.T) {
	server := rigtest.Server(t, rig.ServerOptions{Args: []string{"--log-bin=binlog", "--server-id=1", "--max-connections=40"}})
	db, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	defer db.SQL.Close()
	env := inProcess(harness.On(t, db, nil))
	doctor(env, "--workers=1000").require(t, "connections", "ok", "up to 9 connections") // Go handlers open none

	server.Root.MustExecContext(t.Context(), "SET GLOBAL binlog_format = 'STATEMENT', GLOBAL read_only = ON, GLOBAL time_zone = '-05:00'")
	server.Root.MustExecContext(t.Context(), "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 8", db.User)
	found := doctor(env, fmt.Sprintf("--dsn=%s?timestamp=%d", db.DSN, time.Now().Add(time.Hour).Unix()))

	found.require(t, "database", "broken", "read-only")
	found.require(t, "database", "broken", "binlog_format")
	found.require(t, "time-zone", "warning", "-300 minutes")
	found.require(t, "time-zone", "warning", "apart")
	found.require(t, "connections", "warning", "the user's max_user_connections is 8")
	assert.Equal(t, []string{"database"}, found.with("broken"))

	found = doctor(env, "--dsn="+strings.Replace(db.DSN, ":", ":wrong", 1))
	assert.Equal(t, "check the user name and password", found.require(t, "database", "broken", "refused the login").Fix)
	found.require(t, "tables", "skipped", "the database cannot be used")
}
