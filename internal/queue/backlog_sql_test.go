package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestSkipTakenPassesOnlyJobsThatAreBeingClaimed(t *testing.T) {
	t.Parallel()
	env, store := newStore(t)
	env.AddMany(7, "any", "{}", harness.Columns{"created_at": "2026-01-01"})
	created := int64(env.Int("SELECT TO_SECONDS('2026-01-01')"))
	// Job 4 has been in a crash, which leaves it a claim without a worker. The claim on 7 is from before a truncation.
	env.Exec("INSERT INTO wp_queuety_worker_claims VALUES (4, ?, 0, 0, 1, 1, 0, 0, 0, NOW(), 0), (7, 1, 9, 9, 1, 0, 0, 0, 0, NOW(), 0)", created)
	skip := func(after, through int64) int64 {
		skipped, err := store.SkipTaken(t.Context(), rows.Lane{}, after, through)
		require.NoError(t, err)
		return skipped
	}

	claim, err := store.DB.Begin(t.Context())
	require.NoError(t, err)
	for _, id := range []int64{1, 2, 3, 5, 6} {
		require.NoError(t, queue.TakeJobs(t.Context(), claim, 7, []*attempt.Job{{ID: id, Created: created}}))
	}
	assert.EqualValues(t, 3, skip(0, 6), "up to the first free job")
	assert.EqualValues(t, 6, skip(4, 6), "to the end if none is free")
	assert.EqualValues(t, 6, skip(4, 7), "not past a job that only has the id of a claim")

	claim.End()
	assert.EqualValues(t, 0, skip(0, 6), "nowhere once the claim is undone")
}

func TestSkipAlikeStopsAtTheFirstJobThatMayRunSooner(t *testing.T) {
	t.Parallel()
	type columns = harness.Columns
	env, store := newStore(t)
	now := time.Now().UTC().Truncate(time.Second)
	parent := env.Add("parent", "{}", columns{"status": "processing"})
	delayed, blocked := columns{"available_at": now.Add(time.Hour)}, columns{"depends_on": parent}
	grouped := columns{"concurrency_group": "g", "concurrency_limit": 1}

	for name, c := range map[string]struct {
		waiting, other columns
		// byName has the job wait for its handler alone.
		byName bool
	}{
		"due earlier":        {waiting: delayed, other: columns{"available_at": now.Add(time.Hour - time.Second)}},
		"no parent":          {waiting: blocked, other: columns{"depends_on": nil}},
		"another parent":     {waiting: blocked, other: columns{"depends_on": parent + 1}},
		"another handler":    {other: columns{"handler": "other"}, byName: true},
		"a name in capitals": {other: columns{"handler": "ANY"}, byName: true},
		"no group":           {waiting: grouped, other: columns{"concurrency_group": nil}},
		"a wider group":      {waiting: grouped, other: columns{"concurrency_limit": 2}},
		"another cost":       {waiting: columns{"cost_units": 5}, other: columns{"cost_units": 4}},
	} {
		first := env.AddMany(2, "any", "{}", c.waiting)
		for _, outsideTheLane := range []columns{{"status": "completed"}, {"priority": 1}, {"queue": "other"}} {
			env.Add("any", "{}", c.waiting, c.other, outsideTheLane)
		}
		other := env.Add("any", "{}", c.waiting, c.other)
		found, err := store.Scan(t.Context(), rows.Lane{}, first-1, first, 1)
		require.NoError(t, err)
		if c.byName {
			found[0].Need = rows.Need{Handler: "any"}
		}

		for through, expected := range map[int64]int64{other + 9: other - 1, other - 2: other - 2} {
			skipped, err := store.SkipAlike(t.Context(), found[0], time.Now().Unix(), through)
			require.NoError(t, err)
			assert.Equal(t, expected, skipped, name)
		}
	}
}

func TestSkipAlikeDoesNotBlameTheParentOfAJobThatWaitsForItsWorkflow(t *testing.T) {
	t.Parallel()
	env, store := newStore(t)
	child := harness.Columns{"depends_on": env.Add("parent", "{}", harness.Columns{"status": "completed"})}
	step := env.Add("any", "{}", child, harness.Columns{"workflow_id": 404})
	runnable := env.Add("any", "{}", child)

	skipped, err := store.SkipAlike(t.Context(), rows.Stored{ID: step, Dependent: true}, time.Now().Unix(), runnable)

	require.NoError(t, err)
	assert.Equal(t, step, skipped)
}

func TestCountDueKeepsApartNamesThatDifferInCase(t *testing.T) {
	t.Parallel()
	env, store := newStore(t)
	env.AddMany(2, "mail", "{}")
	env.Add("Mail", "{}")

	due, err := store.CountDue(t.Context())

	require.NoError(t, err)
	assert.ElementsMatch(t, []queue.Due{{Handler: "mail", Jobs: 2, First: 1}, {Handler: "Mail", Jobs: 1, First: 3}}, due)
}
