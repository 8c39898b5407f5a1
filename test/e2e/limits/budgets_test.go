package limits

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const budgets = `define('QUEUETY_RESOURCE_QUEUE_COST_BUDGETS', ['heavy' => 7]);
	define('QUEUETY_RESOURCE_GROUP_COST_BUDGETS', ['GPU' => 5]);`

// mostAtOnce reads the starts and ends of the spans with a tag, in the order in which they were written.
func mostAtOnce(env *harness.Env, tag string) (most int) {
	running := 0
	for _, mark := range env.Tags() {
		running += map[string]int{tag: 1, "/" + tag: -1}[mark]
		most = max(most, running)
	}
	return most
}

func TestGroupsAndBudgetsAreExactAcrossWorkers(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		handlers []string
		columns  harness.Columns
		atOnce   int
	}{
		"group":        {[]string{"span", `Limits\Span`}, harness.Columns{"concurrency_group": "smtp", "concurrency_limit": 3}, 3},
		"group budget": {[]string{"span", `Limits\Span`}, harness.Columns{"concurrency_group": "gpu", "cost_units": 2}, 2},
		"queue budget": {[]string{"span", `Limits\Span`}, harness.Columns{"queue": "heavy", "cost_units": 2}, 3},
		"jobs.Group":   {[]string{"grouped"}, nil, 2},
		"jobs.Cost":    {[]string{"costly"}, harness.Columns{"queue": "heavy"}, 2},
	}
	env := onSite(t, rigtest.Database(t), rig.SiteOptions{Config: budgets})
	for range 3 {
		env.Work("--queue=heavy,default", "--workers=2")
	}
	jobs := 40
	if testing.Short() {
		jobs = 14
	}
	for tag, c := range cases {
		// The first jobs keep their places until released, and the rest race for them.
		started := len(env.Trace())
		for i := range jobs {
			env.Add(c.handlers[i%len(c.handlers)], fmt.Sprintf(`{"tag":%q,"until":%[1]q,"sleep_ms":5}`, tag), c.columns)
		}
		env.WaitForMarks(started + c.atOnce)
		letWorkersLook(env)
		env.Release(tag)
		env.WaitFor(tag+" to finish", func() bool { return env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status <> 'completed'") == 0 })
		assert.Equal(t, c.atOnce, mostAtOnce(env, tag), tag)
	}
	assert.Equal(t, 1, env.Int("SELECT MAX(attempts) FROM wp_queuety_jobs"))
}

func TestJobThatCostsMoreThanItsBudgetIsReported(t *testing.T) {
	t.Parallel()
	env := onSite(t, rigtest.Database(t), rig.SiteOptions{Config: budgets})
	env.Add("span", "{}", harness.Columns{"queue": "heavy", "cost_units": 8})
	env.Add("span", "{}", harness.Columns{"queue": "heavy", "concurrency_group": "gpu", "cost_units": 6})
	affordable := env.Add("span", "{}", harness.Columns{"queue": "heavy", "cost_units": 7})

	result := env.Run("flush", "--queue=heavy")
	assert.Zero(t, result.Code)
	assert.Contains(t, result.Stderr, "cost 8, and the budget of queue heavy is 7")
	assert.Contains(t, result.Stderr, "cost 6, and the budget of group gpu is 5")
	assert.Contains(t, result.Stdout, "2 jobs of span wait")
	assert.Equal(t, "completed", env.Job(affordable).Status)
	assert.Equal(t, 2, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND attempts = 0"))
}

func TestGoOnlyWorkerObeysTheSitesBudgets(t *testing.T) {
	t.Parallel()
	env := onSite(t, rigtest.Database(t), rig.SiteOptions{Config: budgets})
	env.MustRun("flush")
	env.AddMany(6, "costly", `{"tag":"costly","until":"looked"}`, harness.Columns{"queue": "heavy"})
	env.WithoutPHP().Work("--queue=heavy,default", "--workers=8")
	env.WaitForMarks(2)
	letWorkersLook(env)
	env.Release("looked")
	waitForCompleted(env, "costly", 6)
	assert.Equal(t, 2, mostAtOnce(env, "costly"))
}
