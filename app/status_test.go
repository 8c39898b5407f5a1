package app_test

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestStatusCountsEachQueue(t *testing.T) {
	env := goOnly(t)
	const header = "queue,pending,processing,completed,failed,buried,paused\n"
	assert.Equal(t, header+"all,0,0,0,0,0,false\n", env.MustRun("status", "--format=csv"))

	for i, status := range []string{"pending", "processing", "completed", "failed", "buried"} {
		env.AddMany(i+1, "go", `{}`, harness.Columns{"status": status})
	}
	env.AddMany(10, "go", `{}`, harness.Columns{"queue": "mail"})
	env.Exec("INSERT INTO wp_queuety_queue_states (queue, paused) VALUES ('mail', 1), ('empty', 1), ('resumed', 0)")
	before := env.Checksums()

	assert.Equal(t, strings.Join([]string{
		"Queue    Pending  Processing  Completed  Failed  Buried  Paused",
		"default  1        2           3          4       5       -",
		"empty    0        0           0          0       0       yes",
		"mail     10       0           0          0       0       yes",
		"all      11       2           3          4       5       -",
		"",
	}, "\n"), env.MustRun("status"))
	assert.JSONEq(t, `[{"queue":"default","pending":1,"processing":2,"completed":3,"failed":4,"buried":5,"paused":false}]`,
		env.MustRun("status", "--queue=default", "--format=JSON", "--quiet"))
	assert.Equal(t, header+"mail,10,0,0,0,0,true\nabsent,0,0,0,0,0,false\n",
		env.MustRun("status", "--queue=MAIL, absent,mail", "--format=csv"))
	assert.Equal(t, before, env.Checksums())
}

// The server's collation, not Go, says which names are one queue: flush would run this job.
func TestStatusMatchesQueuesAsTheWorkerDoes(t *testing.T) {
	env := goOnly(t)
	env.Add("go", `{}`, harness.Columns{"queue": "café"})

	assert.Contains(t, env.MustRun("status", "--queue=cafe", "--format=csv"), ",1,0,0,0,0,")
	assert.Equal(t, "Success: Flushed 1 jobs.\n", env.MustRun("flush", "--queue=cafe"))
}

func TestStatusWithHostileQueueNames(t *testing.T) {
	env := goOnly(t)
	names := []string{"red\x1b[31m", "two\nlines", "tab\tbed", "rtl\u202e", "csi\u009b", `com,ma "quoted"`, "=1+1", "почта", "'; -- `"}
	for _, name := range names {
		env.Add("go", `{}`, harness.Columns{"queue": name})
	}

	table := env.MustRun("status")
	assert.Equal(t, len(names)+2, strings.Count(table, "\n"))
	for _, shown := range []string{`red\x1b[31m`, `two\nlines`, `tab\tbed`, `rtl\u202e`, `csi\u009b`, "почта"} {
		assert.Contains(t, table, shown)
	}

	var objects []struct{ Queue string }
	require.NoError(t, json.Unmarshal([]byte(env.MustRun("status", "--format=json")), &objects))
	var inJSON []string
	for _, object := range objects {
		inJSON = append(inJSON, object.Queue)
	}
	assert.ElementsMatch(t, append(names, "all"), inJSON)

	records, err := csv.NewReader(strings.NewReader(env.MustRun("status", "--format=csv"))).ReadAll()
	require.NoError(t, err)
	var inCSV []string
	for _, record := range records[1:] {
		inCSV = append(inCSV, record[0])
	}
	assert.Len(t, inCSV, len(names)+1)
	assert.Subset(t, inCSV, []string{"two\nlines", `com,ma "quoted"`, "'=1+1"})
}
