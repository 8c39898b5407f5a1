package monitoring_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestWorkWritesNothingButJSONOnRequest(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	id := env.Add("go", `{"fail":"two\nlines"}`)

	result := env.Run("work", "--once", "--listen=0", "--log-format=JSON")

	assert.Zero(t, result.Code)
	assert.Empty(t, result.Stdout)
	records := map[any]map[string]any{}
	for line := range strings.Lines(result.Stderr) {
		var record map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &record), line)
		records[record["msg"]] = record
	}
	assert.Subset(t, records["job failed"], map[string]any{"level": "WARN", "job": float64(id), "error": "two\nlines", "retry_in": 60.0})
	assert.Contains(t, records, "Success: Worker stopped.")
	assert.Contains(t, result.Stderr, `"msg":"Listening on http://127.0.0.1:`)
	assert.Contains(t, env.MustRun("dispatch", "go", "--log-format=json"), "Success:", "results stay on standard output")
}
