package dashboard_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

type point struct{ At, Completed, Failed, Starts, Waited, LongestWait int64 }

type count struct {
	Jobs int
	More bool
}

type overview struct {
	Queues []struct {
		Name                 string
		Unserved             bool
		Due, Delayed, Buried count
		OldestDue            int64
	}
	Limits []struct{ Used int }
	Failed []struct{ At int64 }
}

type jobPage struct {
	Jobs []struct{ ID string }
	More bool
}

func TestChartsAndTimesAreRightOutsideUTC(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	local := func(at int64) time.Time { return time.Unix(at, 0).UTC().Add(-5 * time.Hour) }
	log := func(n int, event string, at, job int64) {
		values := fmt.Sprintf(",('go', '%s', %d, 1, '%s')", event, job, local(at).Format(time.DateTime))
		env.Exec(`INSERT INTO wp_queuety_logs (handler, event, job_id, attempt, created_at) VALUES ` + strings.Repeat(values, n)[1:])
	}
	job := func(status string, due int64) int64 {
		return env.Add("go", `{}`, harness.Columns{
			"queue": "old", "status": status, "attempts": 1,
			"available_at": time.Unix(due, 0).UTC(), "created_at": local(due - 100), "failed_at": local(due + 1),
		})
	}
	quiet := time.Now().Unix()/60*60 - 600
	busy := quiet + 60
	log(1, "started", quiet, job("completed", quiet-4))
	log(1, "started", quiet+1, job("buried", quiet-9))
	log(1, "started", quiet+2, job("pending", quiet+7200))
	log(1, "buried", quiet+2, 0)
	log(1, "completed", quiet+59, 0)
	log(2500, "completed", busy, 0)
	log(3, "failed", busy+59, 0)
	log(3, "retried", busy+59, 0)
	log(1, "completed", busy+60, 0)
	worker := serve(env, "--dsn="+env.DB.DSN+"?time_zone=%27-05:00%27")

	env.WaitFor("the oldest point to be read", func() bool {
		return get[struct{ Points []struct{ Read bool } }](worker, "api/history/1h").Points[0].Read
	})
	hour := get[struct{ Points []point }](worker, "api/history/1h")

	assert.Subset(t, hour.Points, []point{
		{At: quiet - 60},
		{At: quiet, Completed: 1, Failed: 1, Starts: 2, Waited: 14, LongestWait: 10},
		{At: busy, Completed: 2500, Failed: 3},
		{At: busy + 60, Completed: 1},
	})
	assert.Equal(t, quiet-8, get[overview](worker, "api/overview").Failed[0].At)

	failed := time.Unix(quiet-8, 0).UTC().Format("2006-01-02T15:04:05")
	assert.Len(t, get[jobPage](worker, "api/jobs?status=buried&since="+failed+"&until="+failed).Jobs, 1, "a time is typed in UTC, as it is shown")
	shown := env.MustRun("inspect", "2", "--dsn="+env.DB.DSN+"?time_zone=%27-05:00%27")
	assert.Contains(t, shown, "Available at: "+local(quiet-9).Format(time.DateTime))
	assert.Contains(t, shown, "UTC-05:00")
}

func TestCountingStopsAndListsArePaged(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.GoOnly(t)
	due := time.Now().UTC().Add(-time.Hour).Truncate(time.Second)
	env.AddMany(317, "go", `{}`, harness.Columns{"queue": "big", "status": "buried"})
	env.Exec(`INSERT INTO wp_queuety_jobs (queue, handler, payload, available_at)
		SELECT 'big', 'go', '{}', ? FROM wp_queuety_jobs a, wp_queuety_jobs b`, due)
	env.Add("go", `{}`, harness.Columns{"queue": "BIG", "available_at": due.Add(2 * time.Hour)})
	worker := serve(env)

	queues := get[overview](worker, "api/overview").Queues
	assert.Len(t, queues, 2)
	assert.Equal(t, []count{{100_000, true}, {1, false}, {317, false}}, []count{queues[0].Due, queues[0].Delayed, queues[0].Buried})
	assert.Equal(t, due.Unix(), queues[0].OldestDue)

	var page jobPage
	var seen []string
	for before := ""; before == "" || page.More; before = seen[len(seen)-1] {
		page = get[jobPage](worker, "api/jobs?status=buried&queue=big&before="+before)
		for _, job := range page.Jobs {
			seen = append(seen, job.ID)
		}
	}
	assert.Len(t, seen, 317)
	assert.Equal(t, []string{"317", "1"}, []string{seen[0], seen[316]})
}

func TestQuotaKeyAndWindowThatHoldAJobAreNamed(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("quota", "set", "api", "9/1m", "1/1h", "--handlers=go", "--per=tag")
	first := env.AddMany(2, "go", `{"padding":"`+strings.Repeat("x", 100_000)+`","tag":"acme"}`)
	worker := serve(env)
	env.WaitForStatus(first, "completed")

	keys := get[struct{ Quotas []map[string]any }](worker, "api/overview").Quotas
	reasons := get[struct{ Reasons []struct{ Text string } }](worker, fmt.Sprint("api/jobs/", first+1)).Reasons

	assert.Subset(t, keys[0], map[string]any{"quota": "api", "key": "acme", "window": "1/1h", "cause": "1/1h", "used": 1.0})
	assert.Contains(t, reasons[0].Text, `The quota api, key "acme", is full: 1 of 1/1h`)
}
