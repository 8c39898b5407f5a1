package fleet_test

import (
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
)

func TestSlowAndDeadURLsHoldUpNoJob(t *testing.T) {
	t.Parallel()
	s := site{withGo(harness.GoOnly(t))}
	sink := hooksink.Start(t)
	closed := httptest.NewServer(nil)
	closed.Close()
	for _, url := range []string{sink.URL + "/held", closed.URL + "/secret-token", sink.URL + "/hook"} {
		s.hook(url, "job.completed")
	}
	// Were a job to wait for its event, these would outlast the wait for them.
	const jobs = 1000
	s.AddMany(jobs, "go", `{}`)
	flush := s.Start("flush")
	s.waitForRows(jobs, "jobs WHERE status = 'completed'")
	assert.Less(t, len(sink.Requests("/held")), jobs)

	sink.Release()
	result := flush.Wait()
	assert.Zero(t, result.Code)
	assert.Len(t, sink.Requests("/hook"), jobs)
	assert.Len(t, sink.Requests("/held"), jobs, "the backlog is sent before the exit")
	assert.Contains(t, result.Stderr, "webhook events were not delivered")
	assert.NotContains(t, result.Stderr, "secret-token")
}

func TestStoppingWorkerSendsItsWebhooks(t *testing.T) {
	t.Parallel()
	s := site{withGo(harness.GoOnly(t))}
	sink := hooksink.Start(t)
	worker := s.Work()
	s.hook(sink.URL+"/held", "job.completed") // a URL that is added later counts too
	const jobs = 100
	s.AddMany(jobs, "go", `{}`)
	s.waitForRows(jobs, "jobs WHERE status = 'completed'")
	worker.Signal(syscall.SIGTERM)
	s.WaitFor("the stop to begin", func() bool { return strings.Contains(worker.Stderr(), "stopping") })
	sink.Release()
	assert.Zero(t, worker.Wait().Code)
	assert.Len(t, sink.Requests("/held"), jobs)
}
