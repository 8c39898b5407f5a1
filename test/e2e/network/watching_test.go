package network_test

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestCommandsMetricsAndDashboardNameTheSite(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{})
	n.create("bare.test")
	n.add(2, 1, act, `{}`)
	n.add(2, 1, act, `{"until":"go"}`)
	worker := n.Work("--network", "--listen=127.0.0.1:0", "--listen-token=secret")
	n.WaitForMarks(2)
	n.waitForCompleted(2, 1)
	waitForLog(n, worker, "site=bare.test")
	address := regexp.MustCompile(`http://\S+`).FindString(worker.Stdout())
	get := func(path string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+path, nil)
		require.NoError(t, err)
		request.Close = true
		request.SetBasicAuth("", "secret")
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}

	type row struct {
		Site, Queue string
		Completed   int
		Jobs        []struct{ Handler string }
	}
	assert.Equal(t, []row{
		{"example.test", "all", 0, nil},
		{"example.test/second", "default", 1, nil},
		{"example.test/second", "all", 1, nil},
		{"bare.test", "(events)", 0, nil},
		{"bare.test", "(actions)", 0, nil},
	}, harness.Decode[[]row](n.Env, "status", "--network"))
	assert.Equal(t, []row{{Site: "all"}, {Site: "example.test/second", Jobs: []struct{ Handler string }{{act}}}},
		harness.Decode[[]row](n.Env, "workers", "--network"))

	metrics := get("/metrics")
	for _, line := range []string{
		`attempts_total{outcome="completed",queue="default",site="example.test/second"} 1`, `queue_due_jobs{queue="default",site="example.test"} 0`,
		`site_up{site="bare.test"} 0`, `site_booted{site="example.test"} 0`, `site_booted{site="example.test/second"} 1`, `busy_slots 1`, `ready 1`,
	} {
		assert.Contains(t, strings.Split(metrics, "\n"), "queuety_worker_"+line)
	}
	assert.Contains(t, get("/api/sites"), `"id":"2","address":"example.test/second"`)
	assert.Contains(t, get("/api/sites"), "wp_3_queuety_jobs does not exist")
	assert.Contains(t, get("/sites/2/api/site"), "example.test/second")
	assert.Contains(t, get("/sites/2/api/jobs/1"), "completed")
	assert.NotContains(t, get("/sites/1/api/jobs/1"), "completed")
	assert.Contains(t, get("/sites/3/"), "<!doctype html>")
	assert.Contains(t, get("/sites/3/api/site"), "wp_3_queuety_jobs does not exist")
	assert.Contains(t, get("/sites/1/api/overview"), `"alive":true`, "an idle site has the network's worker")
	n.Release("go")
	worker.Stop()
}
