package network

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// DueWork is what a site's tables show of work that is waiting. Each text is empty for none, and changes with the work.
type DueWork struct {
	// Jobs and Hooks, which are events, actions and their retries, are due, but may be unable to run.
	Jobs, Hooks string
	// Other is what needs the site's PHP whatever the limits say: schedules, deadlines, callbacks, and stale jobs and actions.
	Other string
	// Orphans reports the claims of a worker that has gone silent.
	Orphans bool
	// Err is why the tables cannot be read.
	Err error
}

// WorkQuery is where to look for one site's work: a SELECT, without that word, for each kind. Each reads about one index entry.
type WorkQuery struct {
	jobs, hooks, other, leftovers, orphans []string
}

// AddQueue has it look at Queuety's tables. Without upkeep it looks only for what a flush does.
func (q *WorkQuery) AddQueue(s *queue.Store, info site.Info, upkeep bool) {
	db := s.DB
	for _, queue := range s.Queues() {
		q.jobs = append(q.jobs, fmt.Sprintf(`id FROM %s FORCE INDEX (idx_queue_status_available)
			WHERE queue = _utf8mb4 X'%x' AND status = 'pending' AND available_at <= UTC_TIMESTAMP() ORDER BY available_at DESC`, db.Table("jobs"), queue))
	}
	q.leftovers = append(q.leftovers, `id FROM `+db.Table("worker_callbacks")+` owed WHERE `+queue.IsUnreserved(db))
	q.other = append(q.other, `id FROM `+db.Table("worker_burials")+` owed WHERE NOT `+fleet.IsAlive(db, "owed.worker_id"))
	if !upkeep {
		return
	}
	q.leftovers = append(q.leftovers, fmt.Sprintf(`id FROM %s FORCE INDEX (idx_reserved)
		WHERE status = 'processing' AND reserved_at < NOW() - INTERVAL %d SECOND`,
		db.Table("jobs"), info.Constants.StaleTimeout))
	if info.PluginVersion != "" {
		q.other = append(q.other, `TO_SECONDS(next_run) FROM `+queue.DueSchedules(db), `id FROM `+queue.DueDeadlines(db))
	}
	for _, table := range []string{"worker_claims", "worker_callbacks"} {
		q.orphans = append(q.orphans, `1 FROM `+db.Table(table)+` held WHERE worker_id <> 0 AND NOT `+fleet.IsAlive(db, "held.worker_id"))
	}
}

func firstOfEach(selects []string) string {
	if len(selects) == 0 {
		return `''`
	}
	return `CONCAT_WS(',', (SELECT ` + strings.Join(selects, ` LIMIT 1), (SELECT `) + ` LIMIT 1))`
}

// FindWork returns what each query finds. Only a thorough look, which opens three times as many tables, finds what other workers have left.
func (n *Tables) FindWork(ctx context.Context, queries []WorkQuery, thorough bool) ([]DueWork, error) {
	selects := make([]string, len(queries))
	for i, q := range queries {
		if thorough {
			q.other = slices.Concat(q.other, q.leftovers)
		} else {
			q.orphans = nil
		}
		selects[i] = firstOfEach(q.jobs) + `, ` + firstOfEach(q.hooks) + `, ` + firstOfEach(q.other) + `, ` + firstOfEach(q.orphans) + ` <> ''`
	}
	all := make([]DueWork, len(queries))
	var due DueWork
	err := n.selectEach(ctx, selects, []any{&due.Jobs, &due.Hooks, &due.Other, &due.Orphans}, func(i int, fault error) {
		if all[i] = due; fault != nil {
			all[i] = DueWork{Err: fault}
		}
	})
	return all, database.Wrap(err, "look for the sites' work")
}
