package handlers

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// buildAsTheReadmeSays runs the README's shell block in an empty folder, and returns the program.
func buildAsTheReadmeSays(t *testing.T) string {
	t.Helper()
	clone := filepath.Dir(rigtest.Fixture(""))
	readme, err := os.ReadFile(filepath.Join(clone, "examples", "README.md"))
	require.NoError(t, err)
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(readme)
	require.NotNil(t, steps, "the README has no shell block")

	// A new module reads the go.mod of versions that building this test did not need.
	fetch := exec.CommandContext(t.Context(), "go", "mod", "graph")
	fetch.Dir = clone
	output, err := fetch.CombinedOutput()
	require.NoError(t, err, "%s", output)

	build := exec.CommandContext(t.Context(), "sh", "-ec", string(steps[1])+"go build .")
	build.Dir = t.TempDir()
	// Nothing may be asked about the module's unpublished path.
	build.Env = append(os.Environ(), "CLONE="+clone, "GOPROXY=off")
	output, err = build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return filepath.Join(build.Dir, "webhooks")
}

func TestExampleBuildsOutsideTheCheckout(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), buildAsTheReadmeSays(t), "limit", "list")
	cmd.Env = harness.GoOnly(t).Vars

	output, err := cmd.CombinedOutput()

	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "post_webhook")
}

func TestExampleRunsJobs(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.Program = "github.com/queuety-worker/queuety-worker/examples/webhooks"

	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.JSONEq(t, `{"order_id":42}`, string(body))
		status, err := strconv.Atoi(path.Base(r.URL.Path))
		assert.NoError(t, err)
		w.Header().Set("Retry-After", "7200")
		w.WriteHeader(status)
	}))
	defer receiver.Close()

	env.MustRun("dispatch", "announce_order", "--queue=webhooks",
		fmt.Sprintf(`--payload={"order_id":42,"unknown":1,"urls":["%[1]s/200","%[1]s/410","%[1]s/429","%[1]s/500"]}`, receiver.URL))
	assert.Contains(t, env.MustRun("flush", "--queue=webhooks"), "Flushed 5 jobs.")

	const refused = 4
	for id, want := range map[int64]struct {
		status   string
		attempts int
		events   []string
	}{
		1:       {"completed", 1, []string{"started", "completed"}},
		2:       {"completed", 1, []string{"started", "completed"}},
		3:       {"buried", 1, []string{"started", "buried"}},
		refused: {"pending", 0, []string{"started", "retried"}},
		5:       {"pending", 1, []string{"started", "failed", "retried"}},
	} {
		job := env.Job(id)
		assert.Equal(t, want.status, job.Status, job.Payload)
		assert.Equal(t, want.attempts, job.Attempts, job.Payload)
		assert.Equal(t, want.events, env.Events(id), job.Payload)
	}
	assert.WithinDuration(t, time.Now().Add(2*time.Hour), env.Job(refused).AvailableAt, 10*time.Minute)
	assert.Regexp(t, `post_webhook +60 +60 +\w+ +1 `, env.MustRun("limit", "list"))
}
