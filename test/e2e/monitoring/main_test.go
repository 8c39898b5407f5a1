// Package monitoring_test watches the built binary as an operator would: through its probes, its metrics and its log.
package monitoring_test

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// watched is a worker that listens on a free port of loopback.
type watched struct {
	*harness.Process
	env *harness.Env
	url string
	// token, if set, is sent with each request.
	token string
}

func watch(env *harness.Env, flags ...string) *watched {
	env.T.Helper()
	process := env.Work(append(flags, "--listen=127.0.0.1:0")...)
	w := &watched{Process: process, env: env, url: regexp.MustCompile(`http://\S+`).FindString(process.Stdout())}
	w.waitForReadiness(http.StatusOK)
	return w
}

func (w *watched) get(path string, changes ...func(*http.Request)) (status int, body string) {
	t := w.env.T
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, w.url+path, nil)
	require.NoError(t, err)
	request.Close = true
	if w.token != "" {
		request.Header.Set("Authorization", "Bearer "+w.token)
	}
	for _, change := range changes {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(read)
}

func (w *watched) status(path string, changes ...func(*http.Request)) int {
	w.env.T.Helper()
	status, _ := w.get(path, changes...)
	return status
}

func (w *watched) waitForReadiness(status int) {
	w.env.T.Helper()
	w.env.WaitFor("/readyz to answer "+http.StatusText(status), func() bool { return w.status("/readyz") == status })
}

// scrape returns the worker's own series, without their prefix.
func (w *watched) scrape() map[string]int {
	w.env.T.Helper()
	status, body := w.get("/metrics")
	require.Equal(w.env.T, http.StatusOK, status, body)
	values := map[string]int{}
	for line := range strings.SplitSeq(body, "\n") {
		if series, ours := strings.CutPrefix(line, "queuety_worker_"); ours {
			space := strings.LastIndexByte(series, ' ')
			value, err := strconv.ParseFloat(series[space+1:], 64)
			require.NoError(w.env.T, err)
			values[series[:space]] = int(value)
		}
	}
	return values
}

// waitForMetrics returns the first scrape that has all the wanted values.
func (w *watched) waitForMetrics(wanted map[string]int) (values map[string]int) {
	w.env.T.Helper()
	var differing string
	defer func() {
		if w.env.T.Failed() {
			w.env.T.Logf("%s differs in %v", differing, values)
		}
	}()
	w.env.WaitFor("the metrics to show what happened", func() bool {
		values = w.scrape()
		for series, want := range wanted {
			if got, exists := values[series]; !exists || got != want {
				differing = series
				return false
			}
		}
		return true
	})
	return values
}
