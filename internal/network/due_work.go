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
	// Jobs are due, but may be unable to run. Events are due, but may be left out.
	Jobs, Events string
	// Other is what needs the site's PHP whatever the limits say: schedules, deadlines, callbacks, stale jobs and actions.
	Other string
	// Orphans reports the claims of a worker that has gone silent.
	Orphans bool
	// Err is why the tables cannot be read.
	Err error
}

// WorkQuery is where to look for one site's work: a SELECT, without that word, for each kind. Each reads about one index entry.
type WorkQuery struct {
	jobs, events, other, leftovers, orphans []string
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

// AddEvents has it look at WP-Cron's schedule, which starts with the time of its first event.
func (q *WorkQuery) AddEvents(optionsTable string) {
	q.events = append(q.events, `CRC32(option_value) FROM `+database.QuoteName(optionsTable)+` WHERE option_name = 'cron' AND
		TRIM('"' FROM SUBSTRING_INDEX(SUBSTRING_INDEX(LEFT(option_value, 64), ';', 1), ':', -1)) + 0 BETWEEN 1 AND UNIX_TIMESTAMP()`)
}

// AddActions has it look at Action Scheduler's table, also for what a dead runner has left to the cleanup of a booted site.
func (q *WorkQuery) AddActions(table string) {
	q.other = append(q.other, `action_id FROM `+database.QuoteName(table)+` WHERE status = 'pending' AND claim_id = 0 AND scheduled_date_gmt <= UTC_TIMESTAMP()`)
	for _, held := range []string{`status = 'pending' AND claim_id > 0`, `status = 'in-progress'`} {
		q.leftovers = append(q.leftovers, `action_id FROM `+database.QuoteName(table)+` WHERE `+held+` AND last_attempt_gmt < UTC_TIMESTAMP() - INTERVAL 5 MINUTE`)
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
		selects[i] = firstOfEach(q.jobs) + `, ` + firstOfEach(q.events) + `, ` + firstOfEach(q.other) + `, ` + firstOfEach(q.orphans) + ` <> ''`
	}
	all := make([]DueWork, len(queries))
	var due DueWork
	err := n.selectEach(ctx, selects, []any{&due.Jobs, &due.Events, &due.Other, &due.Orphans}, func(i int, fault error) {
		if all[i] = due; fault != nil {
			all[i] = DueWork{Err: fault}
		}
	})
	return all, database.Wrap(err, "look for the sites' work")
}
