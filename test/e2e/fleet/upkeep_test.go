package fleet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// upkeepFor sets up two schedules and two deadlines. Once makeDue has run, one of each is due and the other an hour away.
const upkeepFor = `
	Queuety::schedule('due')->every('1 day')->on_queue('unworked');
	Queuety::schedule('early')->every('1 hour')->on_queue('unworked');
	foreach (['due', 'early'] as $name) {
		Queuety::workflow($name)->then(Fleet\Add::class)->on_queue('unworked')->must_complete_within(hours: 1)
			->on_deadline(Fleet\Overdue::class)->dispatch(['deadline' => ['tag' => "deadline $name", 'until' => 'deadline']]);
	}`

func (s site) makeDue() {
	s.Exec("UPDATE wp_queuety_workflows SET deadline_at = UTC_TIMESTAMP() - INTERVAL 1 SECOND WHERE name = 'due'")
	// Not a second ago, which may be its last run: a schedule that does not advance runs only once a minute.
	s.Exec("UPDATE wp_queuety_schedules SET next_run = UTC_TIMESTAMP() - INTERVAL 1 HOUR WHERE handler = 'due'")
}

func TestUpkeepWithAllSlotsBusy(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"+02:00", "-05:00"} {
		t.Run(zone, func(t *testing.T) {
			if zone == "+02:00" {
				rigtest.Slow(t)
			}
			t.Parallel()
			db, err := rigtest.Server(t, rig.ServerOptions{Args: []string{"--default-time-zone=" + zone}}).NewDatabase(t.Context())
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, db.Close()) })
			s := newSiteOn(t, db, "")
			s.php(upkeepFor)
			s.AddMany(2, "php", `{"tag":"busy","until":"gate"}`)
			stop := workers(s.Env, 2, "--workers=1")
			s.waitForTag("busy", 2)

			s.makeDue()
			s.waitForTag("deadline due", 1)
			s.waitForRows(1, "jobs WHERE handler = 'due'")
			// While one worker is in the deadline handler, the other goes through its upkeep at least once more.
			s.makeDue()
			s.waitForRows(2, "jobs WHERE handler = 'due'")
			s.Release("deadline")
			s.waitForRows(1, "workflows WHERE status = 'failed'")
			s.Release("gate")
			stop()

			assert.Equal(t, []string{"busy", "busy", "deadline due"}, s.Tags())
			assert.Equal(t, []string{"failed", "running"}, s.texts("SELECT status FROM wp_queuety_workflows ORDER BY id"))
			assert.Equal(t, []string{"due", "due"}, s.texts("SELECT handler FROM wp_queuety_jobs WHERE handler IN ('due', 'early')"))
			const offBy = "SELECT MAX(ABS(TIMESTAMPDIFF(MINUTE, created_at, NOW()))) FROM wp_queuety_"
			assert.Less(t, s.Int(offBy+"jobs WHERE handler = 'due'"), 30, "a scheduled job has the database's clock")
			assert.Less(t, s.Int(offBy+"logs WHERE event = 'workflow_deadline_exceeded'"), 30, "a deadline's log row has the database's clock")
		})
	}
}

func TestSlowDeadlineHandlerHoldsUpNoSchedule(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(upkeepFor)
	s.makeDue()
	stop := workers(s.Env, 1, "--workers=1")
	s.waitForTag("deadline due", 1)
	s.waitForRows(1, "jobs WHERE handler = 'due'")
	s.makeDue()
	s.waitForRows(2, "jobs WHERE handler = 'due'")
	s.Release("deadline")
	stop()
}

func TestUpkeepCommandsAreSafeSideBySide(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(upkeepFor)
	s.makeDue()
	s.AddMany(30, "php", `{}`)
	s.abandon(1, "handler = 'php'")
	s.MustRun("flush")
	assert.Equal(t, 30, s.Count("processing"), "flush does no upkeep")

	first, second := s.Start("schedule", "run"), s.Start("schedule", "run")
	assert.ElementsMatch(t,
		[]string{"Success: Scheduler tick complete. Enqueued 1 jobs.\n", "Success: Scheduler tick complete. Enqueued 0 jobs.\n"},
		[]string{first.Wait().Stdout, second.Wait().Stdout})
	first, second = s.Start("recover"), s.Start("recover")
	assert.Zero(t, first.Wait().Code)
	assert.Zero(t, second.Wait().Code)
	assert.Zero(t, s.Count("processing"))
	assert.Equal(t, 30, s.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE event = 'retried'"))

	s.Exec("UPDATE wp_queuety_schedules SET expression = 'nonsense'")
	s.makeDue()
	broken := s.Run("schedule", "run")
	assert.Equal(t, 1, broken.Code)
	assert.Contains(t, broken.Stderr, "nonsense")
}

func TestWorkRecoversStaleJobsAndFiresReplacedCronEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	stale := s.Add("php", `{"tag":"stale","__queuety_runtime":{"backoff":[0]}}`)
	s.abandon(1, "TRUE")
	s.php(`Queuety::replace_wp_cron(); wp_schedule_event(time(), 'hourly', 'fleet_hook', ['a', ['b' => 2]]);`)
	s.Exec("UPDATE wp_queuety_schedules SET next_run = UTC_TIMESTAMP()")
	stop := workers(s.Env, 2, "--workers=1")
	s.waitForRows(2, "jobs WHERE status = 'completed'")
	stop()
	assert.ElementsMatch(t, []string{"stale", `hook ["a",{"b":2}]`}, s.Tags())
	assert.Equal(t, []string{"retried", "started", "completed"}, s.Events(stale))
}
