package network_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMoreBusySitesThanPlacesTakeTurnsAndAStopLosesNothing(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{})
	const sites, places = 5, 3
	for site := 1; site <= sites; site++ {
		if site > 2 {
			n.addSite(fmt.Sprint("s", site, ".test"))
		}
		n.add(site, 500, act, `{"sleep_ms":100}`)
	}
	n.MustRun("flush", "--network", "--queue=other") // for the worker's own tables
	worker := n.Work("--network", "--workers=1")

	n.WaitFor("every site to have a turn", func() bool {
		booted, served := "0", 0
		for site := 1; site <= sites; site++ {
			booted += " + (SELECT COUNT(*) FROM " + prefix(site) + "queuety_worker_workers)"
			served += min(n.count(site, "completed"), 1)
		}
		require.LessOrEqual(t, n.Int("SELECT "+booted), places)
		return served == sites
	})
	worker.Stop()

	completed := 0
	for site := 1; site <= sites; site++ {
		completed += n.count(site, "completed")
		assert.Positive(t, n.count(site, "pending"))
		assert.Zero(t, n.Int("SELECT COUNT(*) FROM "+prefix(site)+"queuety_jobs WHERE status <> 'completed' AND (status <> 'pending' OR attempts > 0)"))
	}
	assert.Len(t, n.Trace(), completed)
}

func TestAllSitesTogetherStayWithinTheUsersCap(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{})
	for site := 1; site <= 2; site++ {
		n.add(site, 4, act, `{"sleep_ms":300}`)
	}
	// That is room for one process beside the worker's own connections and the site's.
	n.DB.Server.Root.MustExecContext(t.Context(), "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 11", n.DB.User)

	assert.Contains(t, n.MustRun("flush", "--network"), "Flushed 8 jobs.")

	marks := n.Trace()
	for i := 1; i < len(marks); i++ {
		assert.Greater(t, marks[i].At, marks[i-1].At+0.3, "two jobs ran at once")
	}
}

func TestBlockedSiteIsNotBootedUntilItsOwnLimitHasRoom(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{})
	n.add(2, 3, `Plain\Limited`, `{}`)
	n.Work("--network")
	n.waitForCompleted(2, 2)
	n.waitUntilLetGo(2)
	boots := n.boots(2)

	for i := 1; i <= 2; i++ {
		n.add(2, 1, `Plain\Limited`, `{}`)
		n.add(1, 1, `Plain\Limited`, `{}`)
		n.waitForCompleted(1, i)
		n.waitUntilLetGo(1)
	}
	assert.Equal(t, []int{boots, 2}, []int{n.boots(2), n.count(2, "completed")})

	n.MustRun("limit", "set", `Plain\Limited`, "10", "1h", "--url=example.test/second")
	n.waitForCompleted(2, 5)
}

func TestSiteIsBootedOnlyForAnAccountWhoseQuotaHasRoom(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{})
	n.MustRun("quota", "set", "api", "1/1h", "--handlers="+act, "--per=account", "--url=example.test/second")
	n.add(2, 3, act, `{"account":"a"}`)
	n.Work("--network")
	n.waitForCompleted(2, 1)
	n.waitUntilLetGo(2)
	boots := n.boots(2)

	n.add(2, 1, act, `{"account":"a"}`)
	n.add(1, 2, act, `{"account":"a"}`)
	n.waitForCompleted(1, 2)
	n.waitUntilLetGo(1)
	assert.Equal(t, boots, n.boots(2))

	n.add(2, 1, act, `{"account":"b"}`)
	n.waitForCompleted(2, 2)
}

func TestFlushSaysWhatEachSiteHasLeft(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{})
	n.add(2, 3, `Plain\Limited`, `{}`)
	assert.Contains(t, n.MustRun("flush", "--network"), `example.test/second: 1 job of Plain\Limited waits for`)
}

func TestJobsOfAKilledWorkerAreRecoveredOnIdleSitesAndNotBlamed(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{})
	for site := 1; site <= 2; site++ {
		n.add(site, 1, act, `{"until":"go"}`)
		n.Exec("UPDATE " + prefix(site) + "queuety_jobs SET max_attempts = 1")
	}
	worker := n.Work("--network")
	n.WaitForMarks(2)
	n.WaitFor("both attempts to be on record", func() bool {
		return n.Int("SELECT (SELECT COUNT(*) FROM wp_queuety_logs) + (SELECT COUNT(*) FROM wp_2_queuety_logs)") == 2
	})
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	n.Release("go")
	for site := 1; site <= 2; site++ {
		n.Exec("UPDATE " + prefix(site) + "queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 MINUTE")
	}

	n.Work("--network")

	n.waitForCompleted(1, 1)
	n.waitForCompleted(2, 1)
}

func TestJobThatMustRunAloneHoldsAllSitesBack(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{})
	n.MustRun("flush", "--network") // for the worker's own tables
	n.add(1, 1, act, `{"tag":"before","until":"go"}`)
	worker := n.Work("--network")
	n.WaitForMarks(1)
	n.Exec(`INSERT INTO wp_2_queuety_worker_claims VALUES (1, TO_SECONDS('2020-01-01'), 0, 0, 0, 2, 1, 0, 0, NOW(), 0)`)
	n.Exec(`INSERT INTO wp_2_queuety_jobs (handler, payload, max_attempts, available_at, created_at)
		VALUES (?, '{"tag":"alone","sleep_ms":500}', 1, UTC_TIMESTAMP(), '2020-01-01')`, act)
	waitForLog(n, worker, "holding other jobs back")

	n.add(1, 1, act, `{"tag":"after"}`)
	n.Release("go")

	marks := n.WaitForMarks(3)
	assert.Equal(t, []string{"before", "alone", "after"}, n.Tags())
	assert.Greater(t, marks[2].At, marks[1].At+0.5)
}

func TestLockedSiteHoldsUpNoOther(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{})
	worker := n.Work("--network", "--cron")
	n.add(1, 1, act, `{}`)
	n.waitForCompleted(1, 1)
	n.add(2, 1, act, `{"until":"go"}`)
	n.WaitForMarks(2)
	conn, err := n.DB.SQL.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	tables := n.Column(`SHOW TABLES LIKE 'wp\_2\_%'`)
	_, err = conn.ExecContext(t.Context(), "LOCK TABLES "+strings.Join(tables, " WRITE, ")+" WRITE")
	require.NoError(t, err)

	for jobs := 2; jobs <= 4; jobs++ {
		n.waitUntilLetGo(1)
		n.add(1, 1, act, `{}`)
		n.waitForCompleted(1, jobs)
	}
	waitForLog(n, worker, "a table of the site is locked")

	_, err = conn.ExecContext(t.Context(), "UNLOCK TABLES")
	require.NoError(t, err)
	n.Release("go")
	n.waitForCompleted(2, 1)
	n.waitUntilLetGo(2)
	n.add(2, 1, act, `{}`)
	n.waitForCompleted(2, 2)
}

func TestDueScheduleWakesAnIdleSite(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{Plugin: rig.PluginActive})
	n.Work("--network")
	rigtest.Eval(t, n.Site.Second(), `\Queuety\Queuety::schedule('Network\Job', ['tag' => 'scheduled'])->every('1 hour')->id();`)
	n.Exec("UPDATE wp_2_queuety_schedules SET next_run = UTC_TIMESTAMP()")

	n.waitForCompleted(2, 1)

	assert.Equal(t, 2, n.places()["scheduled"].Site)
}
