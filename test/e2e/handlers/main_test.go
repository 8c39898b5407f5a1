// Package handlers tests a job's life, and what Go and PHP handlers may do, with a built binary.
package handlers

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const program = "github.com/queuety-worker/queuety-worker/test/e2e/handlers/program"

type columns = harness.Columns

// oneAttempt makes a failure bury the job.
var oneAttempt = columns{"max_attempts": 1}

func goOnly(t *testing.T) *harness.Env {
	t.Helper()
	env := harness.GoOnly(t)
	env.Program = program
	return env
}

func withSite(t *testing.T, opts rig.SiteOptions) *harness.Env {
	t.Helper()
	opts.MustUse = append(opts.MustUse, rigtest.Fixture("php/handlers.php"))
	env := harness.WithSite(t, opts)
	env.Program = program
	return env
}

// keptProcess, in a site's Config, has the jobs of Handlers\Run share a process however slowly they come.
const keptProcess = `define('ISOLATE', false);`

// kind names the handlers of one language that have twins in the other.
type kind struct {
	act, configured, digest, dispatchUrgent string
	// errorClass is that of act's failures.
	errorClass string
}

var (
	goKind  = kind{"go", "configured", "digest", "dispatch_urgent", "*errors.errorString"}
	phpKind = kind{`Plain\Act`, `Handlers\Configured`, `Handlers\Digest`, `Handlers\DispatchUrgent`, "DomainException"}
)

// forBothKinds runs a test with Go handlers and with PHP ones.
func forBothKinds(t *testing.T, test func(*testing.T, *harness.Env, kind)) {
	t.Helper()
	t.Run("Go", func(t *testing.T) {
		t.Parallel()
		test(t, goOnly(t), goKind)
	})
	t.Run("PHP", func(t *testing.T) {
		t.Parallel()
		test(t, withSite(t, rig.SiteOptions{}), phpKind)
	})
}

func tagged(tag string) string {
	return fmt.Sprintf(`{"tag":%q}`, tag)
}

// snippet is a payload for Handlers\Run, which marks the trace with the tag and with what the code returns.
func snippet(tag, php string) string {
	payload, _ := json.Marshal(map[string]string{"tag": tag, "php": php}) // strings always encode
	return string(payload)
}

func addPHP(env *harness.Env, tag, php string) int64 {
	env.T.Helper()
	return env.Add(`Handlers\Run`, snippet(tag, php), oneAttempt)
}

// markOf returns the one mark that has a tag.
func markOf(t *testing.T, env *harness.Env, tag string) harness.Mark {
	t.Helper()
	var found []harness.Mark
	for _, mark := range env.Trace() {
		if mark.Tag == tag {
			found = append(found, mark)
		}
	}
	require.Len(t, found, 1, "marks tagged %q", tag)
	return found[0]
}

// finish waits for a job to end, and requires that it has completed.
func finish(t *testing.T, env *harness.Env, id int64) {
	t.Helper()
	var job harness.Job
	env.WaitFor("a job to end", func() bool {
		job = env.Job(id)
		return job.Status == "completed" || job.Status == "buried"
	})
	require.Equal(t, "completed", job.Status, text(job.ErrorMessage))
}

// failure is the error columns of a log row.
type failure struct {
	class, message, trace string
}

// assertMatches takes the message and the trace as patterns.
func (want failure) assertMatches(t *testing.T, got failure) {
	t.Helper()
	assert.Equal(t, want.class, got.class)
	assert.Regexp(t, want.message, got.message)
	assert.Regexp(t, want.trace, got.trace)
}

// burialOf requires that a job is buried, and returns why.
func burialOf(t *testing.T, env *harness.Env, id int64) failure {
	t.Helper()
	job, logs := env.Job(id), env.Logs(id)
	require.Equal(t, "buried", job.Status)
	last := logs[len(logs)-1]
	require.Equal(t, "buried", last.Event)
	assert.Equal(t, job.ErrorMessage, last.ErrorMessage)
	return failure{text(last.ErrorClass), text(last.ErrorMessage), text(last.ErrorTrace)}
}

// assertPutOff checks a job's delay against its last log row. The two times are written a moment apart.
func assertPutOff(t *testing.T, env *harness.Env, id int64, seconds int) {
	t.Helper()
	job, logs := env.Job(id), env.Logs(id)
	require.Equal(t, "pending", job.Status)
	require.NotEmpty(t, logs)
	assert.InDelta(t, seconds, job.AvailableAt.Sub(logs[len(logs)-1].CreatedAt).Seconds(), 1)
}

func assertUntouched(t *testing.T, env *harness.Env, id int64) {
	t.Helper()
	job := env.Job(id)
	assert.Equal(t, "pending", job.Status)
	assert.Zero(t, job.Attempts)
	assert.Nil(t, job.ReservedAt)
	assert.Empty(t, env.Events(id))
}

func dueIn(delay time.Duration) columns {
	return columns{"available_at": time.Now().UTC().Add(delay).Truncate(time.Second)}
}

func text(column *string) string {
	if column == nil {
		return ""
	}
	return *column
}
