package app_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestDoctorAndAWorkerThatCannotStartPostAlerts(t *testing.T) { //nolint:paralleltest // it runs in this process
	env := goOnly(t)
	posts := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	defer server.Close()
	to, nowhere := "--alert-url="+server.URL+"/secret", fmt.Sprintf("127.0.0.1:%d", harness.ClosedPort(t))

	env.MustRun("doctor", to)
	require.Empty(t, posts)
	assert.Regexp(t, `ok +alert +`, env.MustRun("doctor", to, "--test-alert"))
	assert.Contains(t, <-posts, `"kind":"test"`)
	refused := env.Run("doctor", "--alert-url=http://"+nowhere+"/secret", "--test-alert")
	assert.Regexp(t, `broken +alert +.*connection refused`, refused.Stdout)
	assert.NotContains(t, refused.Stdout+refused.Stderr, "secret")
	env.AssertRefused([]string{"doctor", "--test-alert"}, "needs --alert-url")
	env.AssertRefused([]string{"work", to, "--alert-after=0"}, "at least 5s")

	for range 2 {
		assert.Equal(t, 1, env.Within(t, "STATE_DIRECTORY="+env.Dir).Run("work", to, "--dsn=u:hunter2@tcp("+nowhere+")/db").Code)
	}
	require.Len(t, posts, 1)
	post := <-posts
	assert.Contains(t, post, `"kind":"database"`)
	assert.NotContains(t, post, "hunter2")
}
