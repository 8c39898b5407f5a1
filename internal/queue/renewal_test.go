package queue

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

var lastAttempt = harness.Columns{"max_attempts": 1}

// bootingSite stands in for a pool of PHP processes. It has the handler "old", and "new" from the first boot after that is installed.
type bootingSite struct {
	callbacksOnly
	installed, loaded atomic.Bool
	boots             atomic.Int64
	// hold, if set, keeps a boot from ending until it is closed.
	hold chan struct{}
}

func (s *bootingSite) Generation() int { return int(s.boots.Load()) }

func (s *bootingSite) Renew(ctx context.Context, _ string) {
	installed := s.installed.Load()
	if s.hold != nil {
		select {
		case <-s.hold:
		case <-ctx.Done():
		}
	}
	s.loaded.Store(installed)
	s.boots.Add(1)
}

func (s *bootingSite) Describe(_ context.Context, name string) (attempt.Handler, error) {
	return attempt.Handler{Name: name, Found: name == "old" || (name == "new" && s.loaded.Load())}, nil
}

func (s *bootingSite) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	start(policy.Settings{})
	if handler, _ := s.Describe(ctx, job.Handler.Name); !handler.Found {
		return attempt.Result{Verdict: attempt.Failed, Failure: attempt.Failure{Message: "Handler not found"}}
	}
	return attempt.Result{Verdict: attempt.Succeeded}
}

func withBootingSite(t *testing.T, mode Mode) (*fixture, *bootingSite) {
	t.Helper()
	f, php := newFixture(t, mode), &bootingSite{}
	f.config.PHP = php
	return f, php
}

func TestUnknownJobWaitsForABootAndOthersDoNot(t *testing.T) {
	t.Parallel()
	f, php := withBootingSite(t, Forever)
	php.hold = make(chan struct{})
	php.installed.Store(true)
	// No clock is asked, so neither a job from the past nor one from the future is misjudged.
	past := f.Add("new", `{}`, harness.Columns{"max_attempts": 1, "created_at": "2001-01-01 00:00:00"})
	future := f.Add("nobody", `{}`, harness.Columns{"max_attempts": 1, "created_at": "2037-01-01 00:00:00"})
	f.start()

	f.WaitForStatus(f.Add("old", `{}`), "completed")
	assert.Zero(t, f.Job(past).Attempts+f.Job(future).Attempts)

	close(php.hold)
	f.WaitForStatus(past, "completed")
	f.WaitForStatus(future, "buried")
	assert.EqualValues(t, 1, php.boots.Load())
}

func TestJobThatComesDuringTheBootNeedsAnother(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	f, php := withBootingSite(t, Forever)
	php.hold = make(chan struct{})
	early := f.Add("new", `{}`, lastAttempt)
	f.start()
	f.WaitForStatus(f.Add("old", `{}`), "completed")

	php.installed.Store(true)
	late := f.Add("new", `{}`, lastAttempt)
	close(php.hold)

	f.WaitForStatus(early, "buried")
	f.WaitForStatus(late, "completed")
}

func TestIdThatIsGivenAgainNeedsAnotherBoot(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	f, php := withBootingSite(t, Forever)
	last := f.AddMany(10, "new", `{}`, lastAttempt) + 9
	f.start()
	f.WaitForStatus(last, "buried")

	f.Exec("TRUNCATE wp_queuety_jobs")
	f.WaitForStatus(f.Add("old", `{}`), "completed")
	php.installed.Store(true)

	f.WaitForStatus(f.Add("new", `{}`, lastAttempt), "completed")
}

func TestStreamOfUnknownJobsSharesItsBoots(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	f, php := withBootingSite(t, Forever)
	f.start()
	for range 20 {
		f.Add("nobody", `{}`, lastAttempt)
		f.WaitForStatus(f.Add("old", `{}`), "completed")
	}
	f.WaitFor("all to be buried", func() bool { return f.Count("buried") == 20 })
	assert.LessOrEqual(t, php.boots.Load(), int64(3))
}

func TestFlushFailsUnknownJobsAfterOneBoot(t *testing.T) {
	t.Parallel()
	f, php := withBootingSite(t, Flush)
	f.AddMany(1000, "nobody", `{}`, lastAttempt)
	f.Add("nobody", `{}`, harness.Columns{"max_attempts": 1, "priority": 2})

	f.run()

	assert.Equal(t, 1001, f.Count("buried"))
	assert.EqualValues(t, 1, php.boots.Load())
}

func TestOnceKeepsTheOrderAcrossTheBoot(t *testing.T) {
	t.Parallel()
	f, _ := withBootingSite(t, Once)
	f.config.Slots = 1
	unknown, behind := f.Add("nobody", `{}`, lastAttempt), f.Add("old", `{}`)

	f.run()

	assert.Equal(t, []string{"buried", "pending"}, []string{f.Job(unknown).Status, f.Job(behind).Status})
}
