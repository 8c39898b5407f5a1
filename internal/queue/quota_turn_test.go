package queue

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

func (f *quotaFixture) setQuota(declaration string, handlers ...string) {
	quotas, err := policy.AddQuota(nil, declaration)
	require.NoError(f.T, err)
	rule := admission.QuotaRule{Source: rows.FromOperator, Name: quotas[0].Name, Quotas: quotas, Handlers: handlers}
	require.NoError(f.T, admission.SaveQuotaRule(f.T.Context(), f.config.Store.DB, rule))
}

// stepper is a worker whose rounds the test makes. Its jobs complete at once.
type stepper struct {
	*Source
	t *testing.T
}

func (f *quotaFixture) stepper(handlers ...string) stepper {
	config := f.config
	config.GoHandlers = handlers
	s := newSource(config)
	require.NoError(f.T, s.joinFleet(f.T.Context()))
	return stepper{s, f.T}
}

// rounds claims and completes jobs until none can run, and returns how many rounds that took.
func (s stepper) rounds() (rounds int) {
	for exhausted := false; !exhausted; rounds++ {
		r := &round{Source: s.Source, ctx: s.t.Context(), measureRoom: func() engine.Room { return engine.Room{Idle: 4} }}
		require.NoError(s.t, r.run())
		var write rows.Write
		for _, task := range r.batch.Tasks {
			j := task.(*job)
			write.Entries = append(write.Entries, &rows.Entry{Event: rows.Completed, Job: &j.Job, Charges: j.charges, Began: true})
			s.claimed.remove(j)
			s.admission.End(j.decision)
		}
		if exhausted = r.exhausted && len(write.Entries) == 0; len(write.Entries) > 0 {
			require.NoError(s.t, s.Store.Record(s.t.Context(), &write))
		}
	}
	return rounds
}

// afresh is rounds after the test has changed the tables.
func (s stepper) afresh() {
	s.admission.Invalidate()
	s.backlog.Forget(1 << 30)
	s.rounds()
	s.rounds()
}

func TestNewWorkerLearnsOfFullKeysInBulk(t *testing.T) {
	t.Parallel()
	const keys = 1000
	f := underQuota(t, Flush)
	f.setQuota("api 1/1h --per=key", "a")
	f.AddMany(keys, "a", "{}")
	f.Exec("UPDATE wp_queuety_jobs SET payload = JSON_OBJECT('key', id)")
	f.Exec(`INSERT INTO wp_queuety_worker_quota_keys (meter, series, spent, units, ended_at, keep_ms)
		SELECT CONCAT('api:', id), id, 1, 1, UTC_TIMESTAMP(), 3600000 FROM wp_queuety_jobs WHERE id <> 700`)
	f.Exec(`INSERT INTO wp_queuety_worker_quota_spends (series, ended_at, spent, units, expires_at)
		SELECT series, ended_at, spent, units, ended_at + INTERVAL 1 HOUR FROM wp_queuety_worker_quota_keys`)
	f.Add("b", "{}")

	assert.Less(t, f.stepper("a", "b").rounds(), 10)
	assert.Equal(t, []string{"700", "1001"}, f.Column("SELECT id FROM wp_queuety_jobs WHERE status = 'completed' ORDER BY id"))
}

func TestJobUnderTwoQuotasGetsItsTurn(t *testing.T) {
	t.Parallel()
	for _, per := range []string{"", " --per=key"} {
		for _, overtakers := range []string{"its own worker", "another"} {
			t.Run(fmt.Sprint(overtakers, per), func(t *testing.T) {
				t.Parallel()
				f := underQuota(t, Flush)
				f.setQuota("x 1/1h"+per, "a", "both")
				f.setQuota("y 1/1h"+per, "b", "both")
				workers := []stepper{f.stepper("a", "b", "both")}
				if overtakers == "another" {
					workers = []stepper{f.stepper("both"), f.stepper("a", "b")}
				}
				halfAnHour := func() {
					f.age(31 * time.Minute)
					for _, worker := range workers {
						worker.afresh()
						f.Exec("UPDATE wp_queuety_worker_quota_keys SET turn_until = turn_until + INTERVAL 1 HOUR") // however slow this test is
					}
				}
				// The two come free by turns.
				f.Add("a", "{}")
				halfAnHour()
				f.Add("b", "{}")
				halfAnHour()
				id := f.Add("both", "{}")
				f.AddMany(9, "a", "{}")
				f.AddMany(9, "b", "{}")

				for range 4 {
					halfAnHour()
				}
				assert.Equal(t, "completed", f.Job(id).Status)
				before := f.Count("completed")
				halfAnHour()
				halfAnHour()
				assert.Equal(t, before+2, f.Count("completed"), "the others go on")
			})
		}
	}
}

func TestTurnKeepsNoMoreThanItsJobNeeds(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush)
	f.setQuota("all 2/1m 7/1d", "a", "both")
	f.setQuota("each 1/1h --per=key", "b", "both")
	worker := f.stepper("a", "b", "both")
	completedAfter := func(d time.Duration) int {
		f.age(d)
		worker.afresh()
		return f.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE handler = 'a' AND status = 'completed'")
	}
	f.AddMany(2, "a", "{}")
	require.Equal(t, 2, completedAfter(0))
	id := f.Add("both", "{}")
	f.Add("b", "{}")
	f.AddMany(9, "a", "{}")
	require.Equal(t, 2, completedAfter(0))

	assert.Equal(t, 4, completedAfter(time.Minute), "the minute will be over long before the job can start")
	assert.Equal(t, 6, completedAfter(time.Minute))
	assert.Equal(t, 6, completedAfter(time.Minute), "the day's last unit is kept")
	completedAfter(time.Hour)
	assert.Equal(t, "completed", f.Job(id).Status)
}
