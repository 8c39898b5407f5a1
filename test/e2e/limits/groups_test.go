package limits

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

const manyGroups = 300

// fillGroups gives each of many groups of one a job that runs elsewhere, and that many jobs which wait for it.
func fillGroups(env *harness.Env, waiting int) {
	env.AddMany(manyGroups*(1+waiting), "free", "{}", harness.Columns{"concurrency_limit": 1})
	env.Exec(`UPDATE wp_queuety_jobs SET concurrency_group = CONCAT('Tenant-', id % ?)`, manyGroups)
	env.Exec(`UPDATE wp_queuety_jobs SET handler = 'elsewhere', status = 'processing', reserved_at = NOW() WHERE id <= ?`, manyGroups)
}

func TestJobsOfManyFullGroupsWaitForTheirOwnGroupOnly(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	fillGroups(env, 3)
	env.Work()
	letWorkersLook(env)

	env.Exec(`UPDATE wp_queuety_jobs SET status = 'completed' WHERE id <= 20`)
	waitForCompleted(env, "free", 20*3+1)
	letWorkersLook(env)
	assert.Equal(t, (manyGroups-20)*3, env.Int(`SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND attempts = 0`))
}

func TestMeetingSomeFullGroupsTeachesAllOthers(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	fillGroups(env, 0)
	admission, store := newAdmission(env)
	needs := make([]rows.Need, manyGroups+1)
	for i := range needs {
		needs[i] = rows.Need{Group: fmt.Sprint("tenant-", i), GroupLimit: 1}
	}
	refused := func(needs []rows.Need) (n int) {
		for _, need := range needs {
			if _, unmet := admission.Check(need); unmet != nil {
				n++
			}
		}
		return n
	}

	claim, err := store.BeginClaim(t.Context())
	require.NoError(t, err)
	admission.Verify(t.Context(), claim, needs[:12])
	claim.Close()
	require.Equal(t, 12, refused(needs))

	admission.Doubt()
	require.NoError(t, admission.BeginRound(t.Context()))
	assert.Equal(t, manyGroups, refused(needs))

	env.Exec(`UPDATE wp_queuety_jobs SET status = 'completed' WHERE id <= 100`)
	admission.Doubt()
	require.NoError(t, admission.BeginRound(t.Context()))
	assert.Equal(t, manyGroups-100, refused(needs))
}

func TestFullQueueIsNamedBeforeAFullGroup(t *testing.T) {
	t.Parallel()
	admission, _ := newAdmission(goOnly(t))
	require.NoError(t, admission.SetBudgets(t.Context(), rows.Budgets{Queues: map[string]int{"default": 1}}))
	need := rows.Need{Queue: "default", Group: "tenant", GroupLimit: 1, Cost: 1}
	ticket, _ := admission.Check(need)
	admission.Start(1, ticket)

	_, unmet := admission.Check(need)

	assert.Equal(t, &rows.Need{Queue: "default", Cost: 1}, unmet)
}

func newAdmission(env *harness.Env) (*limiter.Admission, *wpdb.Store) {
	env.T.Helper()
	store, err := wpdb.NewStore(env.T.Context(), env.Open(), rows.Scope{Queues: []string{"default"}})
	require.NoError(env.T, err)
	return limiter.NewAdmission(store, slog.New(slog.DiscardHandler)), store
}
