package app_test

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestBadInputChangesNothing(t *testing.T) {
	env := goOnly(t)
	env.MustRun("schema", "upgrade")
	env.Add("go", `{}`, harness.Columns{"status": "processing"})

	for line, want := range map[string]string{
		"inspect 2":                             "Job #2 not found.",
		"retry 2":                               "Job #2 not found.",
		"bury 2":                                "Job #2 not found.",
		"delete 2":                              "Job #2 not found.",
		"retry 1":                               "is running",
		"delete 1abc":                           `ID is "1abc"`,
		"delete -1":                             `ID is "-1"`,
		"bury":                                  "ID is missing",
		"inspect 1 --format=xml":                "table, json or csv",
		"list --status=done":                    "pending, processing",
		"list --limit=0":                        "--limit",
		"list --before=x":                       "--before",
		"log --event=died":                      "started, completed",
		"log --job=0":                           "--job",
		"log --since=soon":                      "--since",
		"log --since=-":                         "--since",
		"log --since=2026-02-30":                "--since",
		"metrics --minutes=0":                   "--minutes",
		"metrics --minutes=-5":                  "--minutes",
		"pause ,":                               "empty",
		"pause mail," + strings.Repeat("q", 65): "64",
	} {
		t.Run(line, func(t *testing.T) { env.Within(t).AssertRefused(strings.Fields(line), want) })
	}
}

// ids are those of the rows that a command lists, in its order.
func ids(env *harness.Env, args ...string) (listed []int64) {
	env.T.Helper()
	for _, row := range harness.Decode[[]struct{ ID int64 }](env, args...) {
		listed = append(listed, row.ID)
	}
	return listed
}

func TestListFiltersAndPagesNewestFirst(t *testing.T) {
	env := goOnly(t)
	assert.Equal(t, "No jobs found.\n", env.MustRun("list"))
	assert.Equal(t, "[]\n", env.MustRun("list", "--format=json"))
	for _, priority := range []int{3, -7, 0, 99, 1, 2} {
		env.Add("go", `{}`, harness.Columns{"queue": "mail", "priority": priority, "created_at": "2026-01-31 09:00:00"})
	}
	env.Add("go", `{}`, harness.Columns{"queue": "mail", "status": "buried"})
	env.Add("go", `{}`, harness.Columns{"queue": "sms", "status": "buried"})
	env.AddMany(60, "go", `{}`, harness.Columns{"status": "completed"})

	all := ids(env, "list")
	require.Len(t, all, 50)
	assert.EqualValues(t, 68, all[0])
	assert.Equal(t, []int64{7, 6, 5, 4, 3, 2, 1}, ids(env, "list", "--queue=MAIL"))
	assert.Equal(t, []int64{8, 7}, ids(env, "list", "--status=Buried"))
	assert.Equal(t, []int64{8, 7, 6}, ids(env, "list", "--queue=mail, sms ,màil", "--status=BURIED, pending", "--limit=3"))
	assert.Equal(t, []int64{4, 3}, ids(env, "list", "--queue=mail", "--before=5", "--limit=2"))
	assert.Equal(t, "ID  Queue  Handler  Status   Attempts  Priority  Created at\n"+
		"1   mail   go       pending  0         3         2026-01-31 09:00:00\n", env.MustRun("list", "--before=2"))
	assert.Equal(t, "id,queue,handler,status,attempts,priority,created_at\n1,mail,go,pending,0,3,2026-01-31 09:00:00\n",
		env.MustRun("list", "--before=2", "--format=csv"))
}

func addLog(env *harness.Env, job int, handler, event string, ms any, minutesAgo int) {
	env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, duration_ms, created_at)
		VALUES (?, ?, ?, ?, NOW() - INTERVAL ? MINUTE)`, job, handler, event, ms, minutesAgo)
}

func TestLogCombinesItsFilters(t *testing.T) {
	env := goOnly(t)
	addLog(env, 1, "a", "started", nil, 3*24*60)
	addLog(env, 1, "a", "failed", 5, 180)
	addLog(env, 2, "b", "failed", 5, 90)
	addLog(env, 1, "a", "completed", 5, 30)
	env.Exec("UPDATE wp_queuety_logs SET workflow_id = 9 WHERE id > 2")

	for line, want := range map[string][]int64{
		"--limit=50":                   {4, 3, 2, 1},
		"--limit=2":                    {4, 3},
		"--job=#1":                     {1, 2, 4},
		"--workflow=9":                 {3, 4},
		"--handler=a":                  {4, 2, 1},
		"--event=FAILED":               {3, 2},
		"--handler=a|--event=failed":   {2},
		"--handler=a|--since=2h":       {4},
		"--handler=a|--since=90":       nil,
		"--job=1|--since=1d":           {2, 4},
		"--since=-2 hours":             {3, 4},
		"--since=45 Minutes ago":       {4},
		"--since=1 week":               {1, 2, 3, 4},
		"--since=yesterday":            {2, 3, 4},
		"--since=2001-02-03|--limit=1": {1},
		"--since=2999-01-01T00:00:00Z": nil,
	} {
		assert.Equal(t, want, ids(env, strings.Split("log|"+line, "|")...), line)
	}
}

// The log's times are on the database's clock, so the same rows must be found in any zone.
func TestSinceAndMinutesFollowTheDatabasesZone(t *testing.T) {
	env := goOnly(t)
	env.Vars = []string{"QUEUETY_WORKER_DSN=" + env.DB.DSN + "?time_zone=%27%2B05%3A00%27"}
	env.Exec(`INSERT INTO wp_queuety_logs (handler, event, created_at) VALUES ('a', 'completed', '2020-01-01 12:00:00'),
		('a', 'completed', UTC_TIMESTAMP() + INTERVAL 3 HOUR), ('a', 'completed', UTC_TIMESTAMP() + INTERVAL 5 HOUR)`)

	assert.Equal(t, []int64{3}, ids(env, "log", "--since=1h"))
	assert.Equal(t, []int64{1, 2, 3}, ids(env, "log", "--since=2020-01-01 11:00"))
	assert.Equal(t, []int64{2, 3}, ids(env, "log", "--since=2020-01-01T08:00:00Z"))
	assert.Contains(t, env.MustRun("metrics", "--format=csv"), "\na,1,0,0,0,0\n")
}

func TestInspectKeepsAJobsTextFromTheTerminal(t *testing.T) {
	env := goOnly(t)
	id := env.Add("go", `{"fail":"red\u001b[31m\nStatus: forged","n":12345678901234567890}`, harness.Columns{"max_attempts": 1, "queue": "=1"})
	env.MustRun("flush", "--queue==1")

	shown := env.MustRun("inspect", fmt.Sprint(id))
	for _, want := range []string{
		"Job #1\nHandler:      go\nQueue:        =1\nStatus:       buried\nPriority:     0\nAttempts:     1/1\n",
		`Error:        red\x1b[31m\nStatus: forged`, "`retry 1`", "Payload:\n{\n    \"fail\"", "12345678901234567890", "Last failure:", "Log history:\nID  Event",
	} {
		assert.Contains(t, shown, want)
	}
	assert.NotContains(t, shown, "\x1b")
	assert.NotContains(t, shown, "\nStatus: forged")

	job := harness.Decode[struct {
		Payload struct{ Fail string }
		Logs    []struct{ Event string }
	}](env, "inspect", "#1")
	assert.Equal(t, "red\x1b[31m\nStatus: forged", job.Payload.Fail)
	assert.Equal(t, "[{started} {buried}]", fmt.Sprint(job.Logs))

	records, err := csv.NewReader(strings.NewReader(env.MustRun("inspect", "1", "--format=csv"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, records, 2)
	assert.Equal(t, []string{"1", "go", "'=1", "buried"}, records[1][:4])

	assert.Contains(t, env.MustRun("inspect", fmt.Sprint(env.Add("go", "{\x1boops"))), "Payload:\n{\\x1boops\n(unreadable JSON payload")
	assert.Contains(t, harness.Decode[map[string]any](env, "inspect", "2")["payload_error"], "unreadable")
	assert.Contains(t, env.MustRun("inspect", fmt.Sprint(env.Add("go", `a:1:{s:2:"id";i:7;}`))), `"id": 7`)
	assert.Contains(t, harness.Decode[map[string]any](env, "inspect", fmt.Sprint(env.Add("go", ``))), "payload")
}
