package limits

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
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
