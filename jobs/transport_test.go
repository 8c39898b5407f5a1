package jobs_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/jobs/jobstest"
)

func get(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return errors.Join(errors.New(response.Status), response.Body.Close())
}

func TestTransportReportsToTheJobOfTheRequest(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			panic(http.ErrAbortHandler)
		} else if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "90")
		}
		w.WriteHeader(status)
	}))
	defer api.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	// It is never accepted, so the handshake gets no answer.
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	// Nothing can listen on the port of a connection's near end.
	gone, err := new(net.Dialer).DialContext(t.Context(), "tcp", api.Listener.Addr().String())
	require.NoError(t, err)
	defer gone.Close()

	client := &http.Client{Transport: jobs.Transport(nil)}
	defer client.CloseIdleConnections()
	hasty := &http.Client{Transport: client.Transport, Timeout: 50 * time.Millisecond}
	run := func(client *http.Client, url string, options ...jobs.Option) jobstest.Result {
		reg := jobs.NewRegistry()
		jobs.Register(reg, "call", func(ctx context.Context, _ *jobs.Job, _ struct{}) error { return get(ctx, client, url) }, options...)
		result, err := jobstest.Run(t.Context(), reg, jobstest.Job{Handler: "call"})
		require.NoError(t, err)
		return result
	}

	for url, want := range map[string]jobstest.Outcome{
		api.URL + "/429": jobstest.Held, api.URL + "/502": jobstest.Held, "http://" + gone.LocalAddr().String(): jobstest.Held,
		api.URL + "/403": jobstest.Retried, api.URL + "/500": jobstest.Retried, api.URL + "/hangs-up": jobstest.Retried, untrusted.URL: jobstest.Retried,
	} {
		assert.Equal(t, want, run(client, url).Outcome, url)
	}
	assert.Equal(t, jobstest.Held, run(hasty, "https://"+silent.Addr().String()).Outcome)
	assert.Equal(t, jobstest.Retried, run(client, api.URL+"/502", jobs.IgnoreOutages()).Outcome)
	assert.Equal(t, 90*time.Second, run(client, api.URL+"/429", jobs.IgnoreOutages()).Delay)
	assert.EqualError(t, get(t.Context(), client, api.URL+"/429"), "429 Too Many Requests", "outside a handler")
}
