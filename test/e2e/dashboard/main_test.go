package dashboard_test

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// served is a worker with a dashboard.
type served struct {
	*harness.Process
	t *testing.T
	// url has the token as a password, and bare has none.
	url, bare string
}

func serve(env *harness.Env, flags ...string) served {
	env.T.Helper()
	worker := env.Work(append(flags, "--listen=127.0.0.1:0", "--listen-token="+accessToken)...)
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(worker.Stdout())
	require.NotEmpty(env.T, url, worker.Stdout())
	return served{worker, env.T, strings.Replace(url, "//", "//me:"+accessToken+"@", 1) + "/", url + "/"}
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// send may be called from any goroutine.
func (s served) send(method, path, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	return response.StatusCode, string(read), err
}

func get[T any](s served, path string) (value T) {
	s.t.Helper()
	status, answer, err := s.send(http.MethodGet, path, "")
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, status, answer)
	require.NoError(s.t, json.Unmarshal([]byte(answer), &value))
	return value
}
