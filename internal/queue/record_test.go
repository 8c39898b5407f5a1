package queue

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResultThatIsAlwaysRefusedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const total, odd = 40, 17
	trigger := func(on, condition string) string {
		return fmt.Sprintf(`CREATE TRIGGER refuse BEFORE %s FOR EACH ROW
			IF %s THEN SIGNAL SQLSTATE 'HY000' SET MESSAGE_TEXT = 'not this one'; END IF`, on, condition)
	}
	for name, c := range map[string]struct{ statement, status, cause string }{
		"its completion": {trigger("UPDATE ON wp_queuety_jobs", "NEW.id = 17 AND NEW.status = 'completed'"), "buried", "not this one"},
		"any ending":     {trigger("UPDATE ON wp_queuety_jobs", "NEW.id = 17 AND OLD.status = 'processing'"), "processing", "not this one"},
		"any log row":    {trigger("INSERT ON wp_queuety_logs", "NEW.job_id = 17"), "processing", "not this one"},
		"its start":      {trigger("INSERT ON wp_queuety_logs", "NEW.job_id = 17 AND NEW.event = 'started'"), "completed", "not this one"},
		"a constraint":   {`ALTER TABLE wp_queuety_logs ADD CONSTRAINT picky CHECK (job_id <> 17 OR event <> 'completed')`, "buried", "picky"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, Flush)
			f.AddMany(total, "quick", "{}")
			f.Exec(c.statement)

			f.run()

			assert.Equal(t, total-1, f.Int(`SELECT COUNT(*) FROM wp_queuety_jobs job WHERE id <> ? AND status = 'completed'
				AND (SELECT COUNT(*) FROM wp_queuety_logs WHERE job_id = job.id) = 2`, odd))
			require.Equal(t, c.status, f.Job(odd).Status)
			if c.status == "buried" {
				assert.Contains(t, *f.Job(odd).ErrorMessage, c.cause)
			}
			assert.True(t, f.logged(c.cause))
			assert.Zero(t, f.Int("SELECT COUNT(*) FROM wp_queuety_worker_claims"))
		})
	}
}

func TestJobWhoseClaimIsAlwaysRefusedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Flush)
	f.AddMany(40, "quick", "{}")
	f.Exec(`CREATE TRIGGER refuse BEFORE UPDATE ON wp_queuety_jobs FOR EACH ROW IF NEW.id = 17 THEN SIGNAL SQLSTATE '45000'; END IF`)

	f.run()

	assert.Equal(t, 39, f.Count("completed"))
	assert.Equal(t, "pending", f.Job(17).Status)
	assert.True(t, f.logged("refuses to let a job be claimed"))
}

func TestResultsAreKeptWhileAllAreRefused(t *testing.T) {
	t.Parallel()
	const total = 3 * mostRefusals
	f := newFixture(t, Forever)
	f.AddMany(total, "quick", "{}")
	f.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON wp_queuety_logs FOR EACH ROW IF NEW.event = 'completed' THEN SIGNAL SQLSTATE '45000'; END IF`)
	f.start()
	f.WaitFor("the fault to be the database's", func() bool { return f.logged(databaseTrouble) })

	f.Exec("DROP TRIGGER refuse")

	f.WaitFor("the kept results", func() bool { return f.Count("completed") == total-mostRefusals })
	assert.Equal(t, mostRefusals, f.Count("buried"))
}

func TestWorkIsStalledOnlyWhileItKeepsFailingOrHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &health{}
		for _, work := range []*progress{&h.claims, &h.writes, &h.beats} {
			for range patience / time.Second {
				require.NoError(t, h.stalled())
				_ = work.try(func() error { return assert.AnError })
				time.Sleep(time.Second)
			}
			require.ErrorIs(t, h.stalled(), assert.AnError)
			time.Sleep(patience)
			require.NoError(t, h.stalled(), "it is no longer tried")

			require.NoError(t, work.try(func() error {
				time.Sleep(patience)
				assert.ErrorIs(t, h.stalled(), errNoAnswer)
				return nil
			}))
			require.NoError(t, h.stalled())
		}
	})
}
