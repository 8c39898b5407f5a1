package faults_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// outage takes the database from two workers, each behind a proxy of its own, and returns how to bring it back.
type outage func(env *harness.Env, proxies []*rig.Proxy) (end func())

func TestDatabaseOutage(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	for name, c := range map[string]struct {
		begin  outage
		server *rig.ServerOptions
		params map[string]string
	}{
		"crash":                {begin: crash, server: &rig.ServerOptions{Durable: true}},
		"restart":              {begin: shutDown, server: &rig.ServerOptions{}},
		"read-only":            {begin: turnReadOnly, server: &rig.ServerOptions{}},
		"too many connections": {begin: useUpConnections},
		// A server that is paused closes no idle connection, and afterwards answers what it was asked meanwhile.
		"pause": {
			begin: fallSilent, server: &rig.ServerOptions{Args: []string{"--connect-timeout=600"}}, params: map[string]string{"wait_timeout": "600"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.server != nil {
				survive(t, ownDatabase(t, *c.server), c.params, c.begin)
			} else {
				survive(t, rigtest.Database(t), c.params, c.begin)
			}
		})
	}
}

// survive has an outage outlast the grace period, with jobs that run through it, finish in it and wait for its end.
func survive(t *testing.T, db *rig.Database, params map[string]string, begin outage) {
	busyProxy, judgeProxy := startProxy(t, db), startProxy(t, db)
	env := siteOn(t, db, rig.SiteOptions{DBHost: addressOf(busyProxy)})
	running := []int64{
		env.Add("go", `{"until":"after"}`, lastAttempt),
		env.Add("go", `{"until":"during"}`, lastAttempt),
		env.Add(phpAct, `{"until":"during"}`, lastAttempt),
	}
	busy := through(env, busyProxy, params).Work("--max-workers=3")
	judge := startJudge(through(env.WithoutPHP(), judgeProxy, params))
	waitForStarts(env, running...)
	env.AddMany(20, `Faults\Query`, `{}`, lastAttempt)

	end := begin(env, []*rig.Proxy{busyProxy, judgeProxy})
	env.Release("during")
	time.Sleep(pastGrace)
	// The judge is back first, and finds the busy worker's last report long overdue.
	busyProxy.Refuse(true)
	busyProxy.Cut()
	end()
	env.WaitFor("the judge to report again", func() bool {
		return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_workers WHERE pid = ? AND beat_at > UTC_TIMESTAMP() - INTERVAL 5 SECOND", judge.Pid()) == 1
	})
	time.Sleep(2 * manyPolls)
	busyProxy.Refuse(false)

	env.WaitFor("the backlog to run", func() bool { return env.Count("pending") == 0 })
	env.Release("after")
	assertAllRanOnce(env)
	assert.Len(t, env.Trace(), len(running))
	assert.Regexp(t, `(?s)the database keeps failing.*the database is back`, busy.Stop().Stderr)
	assert.NotContains(t, busy.Stderr(), passwordEnd(env))
	assert.NotContains(t, judge.Stop().Stderr, "recovered the jobs")
}

func crash(env *harness.Env, _ []*rig.Proxy) func() {
	require.NoError(env.T, env.DB.Server.Crash())
	return func() { require.NoError(env.T, env.DB.Server.Restart(env.T.Context())) }
}

func shutDown(env *harness.Env, _ []*rig.Proxy) func() {
	asRoot(env, "SHUTDOWN")
	return func() {
		env.WaitFor("the server to stop and start", func() bool { return env.DB.Server.Restart(env.T.Context()) == nil })
	}
}

func turnReadOnly(env *harness.Env, _ []*rig.Proxy) func() {
	asRoot(env, "SET GLOBAL read_only = ON")
	return func() { asRoot(env, "SET GLOBAL read_only = OFF") }
}

func useUpConnections(env *harness.Env, proxies []*rig.Proxy) func() {
	// Only connections made under a limit count towards it.
	asRoot(env, "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 100", env.DB.User)
	env.DB.SQL.SetMaxIdleConns(0)
	only, err := env.DB.SQL.Conn(env.T.Context())
	require.NoError(env.T, err)
	env.DB.SQL.SetMaxIdleConns(2)
	asRoot(env, "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 1", env.DB.User)
	for _, proxy := range proxies {
		proxy.Cut()
	}
	return func() {
		asRoot(env, "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 0", env.DB.User)
		require.NoError(env.T, only.Close())
	}
}

func fallSilent(_ *harness.Env, proxies []*rig.Proxy) func() {
	silence := func(on bool) {
		for _, proxy := range proxies {
			proxy.Blackhole(on)
		}
	}
	silence(true)
	return func() { silence(false) }
}
