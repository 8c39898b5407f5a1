// Package faults_test checks what workers do when they, their database or their site fail.
package faults_test

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const (
	faultWorker = "github.com/queuety-worker/queuety-worker/test/e2e/faults/faultworker"
	phpAct      = `Faults\Act`

	// pastGrace is long enough for a silent worker to be found dead, and for its jobs to be taken.
	pastGrace = fleet.Grace + 5*time.Second
	// manyPolls is long enough for an idle worker to claim a job that it is willing to.
	manyPolls = 1500 * time.Millisecond
)

var (
	lastAttempt = harness.Columns{"max_attempts": 1}

	ranOnce   = []string{"started", "completed"}
	recovered = []string{"started", "retried", "started", "completed"}
)

func TestMain(m *testing.M) {
	// These tests mostly wait out grace periods, so the number of cores is no measure. A -parallel flag still wins.
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	rigtest.Main(m)
}

func goOnly(t *testing.T) *harness.Env {
	t.Helper()
	env := harness.GoOnly(t)
	env.Program = faultWorker
	return env
}

func withSite(t *testing.T, opts rig.SiteOptions) *harness.Env {
	t.Helper()
	return siteOn(t, rigtest.Database(t), opts)
}

func siteOn(t *testing.T, db *rig.Database, opts rig.SiteOptions) *harness.Env {
	t.Helper()
	opts.MustUse = []string{rigtest.Fixture("php/plain.php"), rigtest.Fixture("php/faults.php")}
	env := harness.On(t, db, rigtest.Site(t, db, opts))
	env.Program = faultWorker
	return env
}

// ownDatabase is on a server that the test may break.
func ownDatabase(t *testing.T, opts rig.ServerOptions) *rig.Database {
	t.Helper()
	db, err := rigtest.Server(t, opts).NewDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.SQL.Close() })
	return db
}

func asRoot(env *harness.Env, statement string, args ...any) {
	env.T.Helper()
	_, err := env.DB.Server.Root.ExecContext(env.T.Context(), statement, args...)
	require.NoError(env.T, err)
}

// with gives a worker that has more environment variables.
func with(env *harness.Env, vars ...string) *harness.Env {
	other := *env
	other.Vars = slices.Concat(env.Vars, vars)
	return &other
}

func startProxy(t *testing.T, db *rig.Database) *rig.Proxy {
	t.Helper()
	proxy, err := rig.StartProxy(t.Context(), db.Server.Port)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	return proxy
}

func addressOf(proxy *rig.Proxy) string {
	return fmt.Sprintf("127.0.0.1:%d", proxy.Port)
}

// through gives a worker whose own connections pass the proxy.
func through(env *harness.Env, proxy *rig.Proxy, params map[string]string) *harness.Env {
	env.T.Helper()
	config, err := mysql.ParseDSN(env.DB.DSN)
	require.NoError(env.T, err)
	config.Addr, config.Params = addressOf(proxy), params
	return with(env, "QUEUETY_WORKER_DSN="+config.FormatDSN())
}

// startJudge starts a worker that takes no job, and waits until it has been up long enough to find others dead.
func startJudge(env *harness.Env) *harness.Process {
	env.T.Helper()
	judge := env.Work("--queue=none")
	env.WaitFor("a worker to have reported for a grace period", func() bool {
		return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_workers WHERE pid = ? AND beat_at > started_at + INTERVAL ? SECOND",
			judge.Pid(), fleet.Grace.Seconds()+1) == 1
	})
	return judge
}

// lockTable keeps others from writing to a table, as a dump does.
func lockTable(env *harness.Env, table string) (unlock func()) {
	env.T.Helper()
	conn, err := env.DB.SQL.Conn(env.T.Context())
	require.NoError(env.T, err)
	env.T.Cleanup(func() { _ = conn.Close() })
	_, err = conn.ExecContext(env.T.Context(), "LOCK TABLES "+table+" READ")
	require.NoError(env.T, err)
	return func() {
		_, err := conn.ExecContext(env.T.Context(), "UNLOCK TABLES")
		require.NoError(env.T, err)
	}
}

// waitForStatement waits until the server has been at a statement for a second, which means that it waits for a lock.
func waitForStatement(env *harness.Env, like string) {
	env.T.Helper()
	env.WaitFor("a statement like "+like, func() bool {
		return env.Int("SELECT COUNT(*) FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND time >= 1 AND info LIKE ?", like) > 0
	})
}

func waitForLog(env *harness.Env, worker *harness.Process, text string) {
	env.T.Helper()
	env.WaitFor("the worker to log "+text, func() bool { return strings.Contains(worker.Stderr(), text) })
}

// waitForStarts waits until the jobs have their started rows.
func waitForStarts(env *harness.Env, ids ...int64) {
	env.T.Helper()
	for _, id := range ids {
		env.WaitFor("a started row", func() bool { return slices.Contains(env.Events(id), "started") })
	}
}

func waitForTag(env *harness.Env, tag string) harness.Mark {
	env.T.Helper()
	env.WaitFor("the mark "+tag, func() bool { return len(marks(env, tag)) > 0 })
	return marks(env, tag)[0]
}

func marks(env *harness.Env, tag string) []harness.Mark {
	env.T.Helper()
	return slices.DeleteFunc(env.Trace(), func(mark harness.Mark) bool { return mark.Tag != tag })
}

func waitUntilSettled(env *harness.Env) {
	env.T.Helper()
	env.WaitFor("all jobs to end", func() bool {
		return env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status IN ('pending', 'processing')") == 0
	})
}

// assertAllRanOnce waits for every job, each of which must have completed at its first attempt and have no other log row.
func assertAllRanOnce(env *harness.Env) {
	env.T.Helper()
	waitUntilSettled(env)
	var odd []string
	require.NoError(env.T, env.DB.SQL.SelectContext(env.T.Context(), &odd, `SELECT CONCAT_WS(' ', id, handler, status, attempts, events, error_message)
		FROM (SELECT job.*, (SELECT GROUP_CONCAT(event ORDER BY id) FROM wp_queuety_logs WHERE job_id = job.id) events FROM wp_queuety_jobs job) story
		WHERE NOT (status = 'completed' AND attempts = 1 AND events <=> 'started,completed')`))
	assert.Empty(env.T, odd)
	assert.Zero(env.T, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_claims"), "claims are left")
}
