package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/dashboard"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func request(t *testing.T, pages http.Handler, method, path, body string) *httptest.ResponseRecorder {
	t.Helper()
	response := httptest.NewRecorder()
	pages.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)))
	return response
}

func fetch[T any](t *testing.T, pages http.Handler, path string) (value T) {
	t.Helper()
	response := request(t, pages, http.MethodGet, path, "")
	require.Equal(t, http.StatusOK, response.Code, response.Body.String())
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &value))
	return value
}

func TestBulkRetryTakesExactlyWhatWasCounted(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	db := env.Database()
	store, err := queue.NewStore(t.Context(), db, []string{"default"})
	require.NoError(t, err)
	pages := dashboard.New(dashboard.Site{DB: db, Store: store}, admission.NewLimits(db))
	buried := harness.Columns{"status": "buried", "error_message": "HTTP 503", "failed_at": "2026-01-10"}
	late := env.Add("go", `{}`)
	first := env.AddMany(60, "go", `{}`, buried)
	other := env.Add("go", `{}`, buried, harness.Columns{"error_message": "HTTP 401"})
	workflow := env.Exec(`INSERT INTO wp_queuety_workflows (name, status, state, total_steps) VALUES ('w', 'running', '{}', 1)`)
	step := env.Add("go", `{}`, buried, harness.Columns{"workflow_id": workflow, "step_index": 0})
	type list struct {
		Jobs     []struct{}
		Failures struct{ Selection json.RawMessage }
	}
	counted := fetch[list](t, pages, "/api/jobs?status=buried&cause=HTTP+503").Failures.Selection
	assert.Len(t, fetch[list](t, pages, "/api/jobs?status=buried&skip=50").Jobs, 12)

	env.Exec(`UPDATE wp_queuety_jobs SET status = 'buried', error_message = 'HTTP 503', failed_at = '2026-01-10' WHERE id = ?`, late)
	env.Exec(`UPDATE wp_queuety_jobs SET failed_at = '2026-01-11' WHERE id = ?`, first)
	env.Exec(`UPDATE wp_queuety_jobs SET status = 'completed' WHERE id = ?`, first+1)
	env.Exec(`UPDATE wp_queuety_workflows SET status = 'cancelled'`)
	for _, body := range []string{"", "{}", `{"gaps":"/w=="}`} {
		assert.Equal(t, http.StatusBadRequest, request(t, pages, http.MethodPost, "/api/jobs/retry?status=buried&count=62", body).Code, body)
	}

	assert.Contains(t, request(t, pages, http.MethodPost, "/api/jobs/retry", string(counted)).Body.String(), "Retried 58 of the 61 jobs")
	assert.Equal(t, strings.Fields(fmt.Sprint(late, first, other, step)), env.Column(`SELECT id FROM wp_queuety_jobs WHERE status = 'buried' ORDER BY id`))
	assert.Equal(t, 1, env.Count("completed"))
}
