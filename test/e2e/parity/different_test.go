package parity_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// difference is a case in which we do not follow the plugin's worker, on purpose.
type difference struct {
	seed  string
	first upkeep
	// jobs has a pattern for each row, over "status attempts [log events] [webhook events] error message".
	jobs []string
	// trace is all that ran, in order.
	trace []string
	also  func(s *scene)
}

const (
	completed = `completed 1 \[started completed\] \[job.completed\] $`
	buried    = `buried 1 \[started buried\] \[job.buried\] `
	unrun     = `buried 1 \[buried\] \[job.buried\] `
	untouched = `pending 0 \[\] \[\] $`
)

func testDifferences(t *testing.T, cases map[string]difference) {
	pool := newSites(t, 1, "")
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := pool.seed(t, c.seed)
			s.drainByUs(c.first)

			rows := s.rows("SELECT id FROM wp_queuety_jobs ORDER BY id")
			require.Len(t, rows, len(c.jobs))
			for i, r := range rows {
				assert.Regexp(t, "^"+c.jobs[i], s.summary(r["id"].(int64)), "job %v", r["id"])
			}
			assert.Equal(t, c.trace, s.Tags())
			if c.also != nil {
				c.also(s)
			}
		})
	}
}

func (s *scene) summary(id int64) string {
	job, message := s.Job(id), ""
	if job.ErrorMessage != nil {
		message = *job.ErrorMessage
	}
	return fmt.Sprintf("%s %d %v %v %.200s", job.Status, job.Attempts, s.Events(job.ID), s.sink.Events(job.ID), message)
}

func TestDifferentWhenAHandlerMisbehaves(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	misbehaving := func(how, job string) difference {
		return difference{
			seed:  `raw('scn_bad', ['how' => '` + how + `']); Task::dispatch('next');`,
			jobs:  []string{job, completed},
			trace: []string{"misbehave " + how, "run next attempt=1"},
		}
	}
	timingOut := func(class string) difference {
		const message = "Job exceeded maximum execution time of 1 seconds."
		return difference{
			seed: class + `::dispatch('slow');`,
			jobs: []string{buried + message},
			trace: []string{
				"slow start slow",
				`failed-hook slow ["Queuety\\Exceptions\\TimeoutException","` + message + `",{"status":"buried"}]`,
			},
		}
	}
	deleted := misbehaving("delete", "")
	deleted.jobs = deleted.jobs[1:]
	hungry := misbehaving("hungry", completed)
	hungry.also = func(s *scene) {
		assert.NotEqual(s.T, s.Trace()[0].Pid, s.Trace()[1].Pid, "the large process is replaced")
		assert.Less(s.T, *s.Logs(2)[1].MemoryPeakKB, *s.Logs(1)[1].MemoryPeakKB, "the next job does not inherit the peak")
	}

	testDifferences(t, map[string]difference{
		"timeout":               timingOut("Slow"),
		"timeout middleware":    timingOut("SlowWrapped"),
		"exit":                  misbehaving("exit", buried+`.*exit`),
		"wp_die":                misbehaving("wp_die", buried+`.*handler gave up`),
		"out of memory":         misbehaving("oom", buried+`.*Allowed memory size`),
		"message not in UTF-8":  misbehaving("binary", buried+"bad \uFFFD bytes$"),
		"message too long":      misbehaving("huge", buried+`x{200}`),
		"open transaction":      misbehaving("transaction", buried+`.*transaction open`),
		"buried while it runs":  misbehaving("bury", `buried 1 \[started\] \[\] buried while running$`),
		"deleted while it runs": deleted,
		"large job":             hungry,
	})
}

func TestDifferentRows(t *testing.T) {
	t.Parallel()
	testDifferences(t, map[string]difference{
		"unreadable payload": {
			seed: `foreach (['not json', '"text"'] as $stored) {
				sql("UPDATE {jobs} SET payload = '$stored' WHERE id = " . raw('scn_echo', attempts: 3));
			}`,
			jobs: []string{unrun + `.*payload`, unrun + `.*payload`},
			also: func(s *scene) { assert.Equal(s.T, "not json", s.Job(1).Payload) },
		},
		"serialized payload": {
			seed:  `sql("UPDATE {jobs} SET payload = '" . serialize(['o' => (object) ['n' => 1]]) . "' WHERE id = " . raw('scn_echo'));`,
			jobs:  []string{completed},
			trace: []string{`payload {"o":{"n":1}}`, `context {"o":{"n":1}}`},
		},
		"priority out of range": {
			seed: `foreach ([-1, 3, 9] as $p) {
				sql("UPDATE {jobs} SET priority = $p WHERE id = " . Task::dispatch("p$p")->id());
			}`,
			jobs:  []string{completed, completed, completed},
			trace: []string{"run p9 attempt=1", "run p3 attempt=1", "run p-1 attempt=1"},
		},
		"attempts at 255": {
			seed: `raw('scn_plain'); sql('UPDATE {jobs} SET attempts = 255');`,
			jobs: []string{`buried 255 \[buried\] \[job.buried\] .*255 attempts`},
		},
		"backoff list in config": {
			seed:  `raw('scn_list', ['fail' => ALWAYS], 3);`,
			jobs:  []string{`pending 1 \[started failed retried\] \[job.failed\] $`},
			trace: []string{"run plain attempt=1"},
			also: func(s *scene) {
				assert.InDelta(s.T, 500, s.Job(1).AvailableAt.Sub(s.Logs(1)[2].CreatedAt).Seconds(), 20)
			},
		},
		"refused jobs are stepped over": {
			seed: `held(Grouped::dispatch('elsewhere')->id(), 1, 0); Grouped::dispatch('waits');
				Task::dispatch('over budget')->concurrency_group('paid', 9)->cost_units(6);
				foreach (range(1, 3) as $i) { raw('scn_limited', ['tag' => "r$i"]); }
				Task::dispatch('behind')->on_queue('low');`,
			jobs:  []string{"processing", untouched, untouched, completed, completed, untouched, completed},
			trace: []string{"run r1 attempt=1", "run r2 attempt=1", "run behind attempt=1"},
		},
		"no memory admission": {
			seed:  `sql("INSERT INTO {logs} (handler, event, memory_peak_kb) VALUES ('scn_plain', 'completed', 200000)"); raw('scn_plain');`,
			jobs:  []string{completed},
			trace: []string{"run plain attempt=1"},
		},
		"replaced WP-Cron event": {
			seed: `Queuety::replace_wp_cron(); wp_schedule_event(time() + 5, 'hourly', 'scn_hook', ['a', 2]);
				sql('UPDATE {schedules} SET next_run = NOW() - INTERVAL 1 MINUTE');`,
			first: schedules,
			jobs:  []string{completed},
			trace: []string{`hook scn_hook ["a",2]`},
		},
	})
}

func TestDifferentMiddleware(t *testing.T) {
	t.Parallel()
	noted := func(note string) func(*scene) {
		return func(s *scene) {
			context := s.Logs(1)[1].Context
			require.NotNil(s.T, context)
			assert.Contains(s.T, *context, note)
		}
	}
	testDifferences(t, map[string]difference{
		"skips the job": {
			seed:  `batch([new Wrapped('a', 0, ['skip'])]);`,
			jobs:  []string{completed},
			trace: []string{"mw skip before", `batch Scn\Then [1,0,[],true,false]`, `batch Scn\Last [1,0,[],true,false]`},
			also:  noted("skipped"),
		},
		"finds its lock held": {
			seed: `sql("INSERT INTO {locks} (lock_key, owner, expires_at)
					VALUES ('scn-unique-a', 'other', NULL), ('scn-overlap-a', 'other', NOW() + INTERVAL 1 HOUR)");
				Wrapped::dispatch('a', 0, ['unique']); Wrapped::dispatch('a', 0, ['overlap']);`,
			jobs: []string{completed, completed},
			also: noted("skipped"),
		},
		"swallows the error": {
			seed:  `Wrapped::dispatch('a', ALWAYS, ['swallow']);`,
			jobs:  []string{completed},
			trace: []string{"mw swallow before", "run a attempt=1", "mw swallow after"},
			also:  noted("a broke on attempt 1"),
		},
		"looks at the row after next": {
			seed:  `Wrapped::dispatch('a', 0, ['peek']);`,
			jobs:  []string{completed},
			trace: []string{"mw peek before", "run a attempt=1", `mw peek after {"status":"processing"}`},
		},
		"calls next twice": {
			seed:  `Wrapped::dispatch('a', 0, ['twice']);`,
			jobs:  []string{completed},
			trace: []string{"mw twice before", "run a attempt=1", "mw twice after", "run a attempt=1"},
		},
		"throws after next": {
			seed:  `raw(Wrapped::class, ['tag' => 'a', 'with' => ['throw-after'], '__queuety_runtime' => ['backoff' => 'fixed']]);`,
			jobs:  []string{`pending 1 \[started failed retried\] \[job.failed\] $`},
			trace: []string{"mw throw-after before", "run a attempt=1", "mw throw-after after"},
			also:  func(s *scene) { assert.Nil(s.T, s.Job(1).CompletedAt) },
		},
	})
}

func TestDifferentRateLimitedMiddleware(t *testing.T) {
	t.Parallel()
	testDifferences(t, map[string]difference{
		"is exact and spends no attempt": {
			seed:  `foreach (range(1, 5) as $i) { Wrapped::dispatch("r$i", 0, ['rate']); }`,
			jobs:  []string{completed, completed, completed, completed, untouched},
			trace: strings.Split("run r1 attempt=1,run r2 attempt=1,run r3 attempt=1,run r4 attempt=1", ","),
		},
	})
}

func TestDifferentBatches(t *testing.T) {
	t.Parallel()
	const stale = "Stale: worker died without completing."
	testDifferences(t, map[string]difference{
		"cancelled": {
			seed: `putenv('TEST_DIR=' . WP_CONTENT_DIR); Queuety::batch_manager()->cancel(batch([new Task('a'), new Task('b')]));`,
			jobs: []string{unrun + `.*batch #1 was cancelled`, unrun + `.*batch #1 was cancelled`},
		},
		"member buried as stale": {
			seed:  `batch([new TwoTries('a')]); held(1, 2, 3600);`,
			first: recovery,
			jobs:  []string{`buried 2 \[buried\] \[job.buried\] ` + stale},
			trace: []string{
				`failed-hook a ["RuntimeException","` + stale + `",{"status":"buried"}]`,
				`batch Scn\Caught [1,0,[1],true,false]`, `batch Scn\Last [1,0,[1],true,false]`,
			},
		},
		"member revived": {
			seed: `batch([new Task('a', 3), ['handler' => 'scn_plain', 'delay' => 3600]]);
				sql('UPDATE {jobs} SET attempts = 2 WHERE id = 1'); later('retry', 1);`,
			jobs: []string{`completed 4 \[started buried started completed\]`, untouched, completed},
			trace: []string{
				"run a attempt=3", `failed-hook a ["DomainException","a broke on attempt 3",{"status":"buried"}]`,
				`batch Scn\Caught [1,1,[1],false,false]`, "run a attempt=4",
			},
			also: func(s *scene) {
				assert.Equal(s.T, 1, s.Int("SELECT pending_jobs FROM wp_queuety_batches WHERE finished_at IS NULL"))
			},
		},
	})
}

func TestPausedQueueIsNotLogged(t *testing.T) {
	t.Parallel()
	s := newSites(t, 1, "").seed(t, `Task::dispatch('a')->on_queue('critical'); Queuety::pause('critical'); Task::dispatch('b');`)
	worker := s.Work("--queue="+queues, "--workers=1")
	s.WaitForStatus(2, "completed")
	worker.Stop()
	assert.Zero(t, s.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE NOT job_id <=> 2"))
}
