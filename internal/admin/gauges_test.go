package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestOldestDueJobIsTheFirstThatWaitsForNoOther(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	now := time.Now().UTC().Truncate(time.Second)
	add := func(n int, queue string, age time.Duration, parent any) {
		env.AddMany(n, "go", `{}`, harness.Columns{"queue": queue, "available_at": now.Add(-age), "depends_on": parent})
	}
	buried := env.Add("go", `{}`, harness.Columns{"queue": "mixed", "status": "buried"})
	completed := env.Add("go", `{}`, harness.Columns{"queue": "mixed", "status": "completed"})
	add(1, "mixed", 3*time.Hour, buried)
	add(1, "mixed", time.Hour, completed)
	add(1, "mixed", -time.Hour, nil)
	add(1, "blocked", time.Hour, buried)
	add(1000, "hidden", 2*time.Hour, buried)
	add(1, "hidden", time.Hour, nil)

	gauges, err := admin.MeasureQueues(t.Context(), db, []string{"mixed", "blocked", "hidden", "empty"}, 500)

	require.NoError(t, err)
	for i := range gauges {
		gauges[i].OldestDue = gauges[i].OldestDue.Round(time.Hour)
	}
	assert.Equal(t, []admin.QueueGauges{
		{Queue: "mixed", Due: 2, Delayed: 1, Buried: 1, OldestDue: time.Hour, OldestDueAt: now.Unix() - 3600},
		{Queue: "blocked", Due: 1},
		{Queue: "hidden", Due: 500, OldestDue: 2 * time.Hour, OldestDueAt: now.Unix() - 7200},
		{Queue: "empty"},
	}, gauges)
}
