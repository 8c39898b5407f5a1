package wpdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// Lookout is the part of a query that looks for one site's work. It is of no use outside this module.
type Lookout string

// Lookout reads one index entry for each kind of work. Without upkeep it looks only for what a flush does.
func (s *Store) Lookout(info site.Info, upkeep bool) Lookout {
	db := s.db
	var jobs, other []string
	for _, queue := range s.queues {
		jobs = append(jobs, fmt.Sprintf(`id FROM %s FORCE INDEX (idx_queue_status_available) WHERE queue = _utf8mb4 X'%x' AND status = 'pending'
			AND available_at <= UTC_TIMESTAMP() ORDER BY available_at DESC`, db.table("jobs"), queue))
	}
	if s.ownTables {
		other = append(other, `id FROM `+db.table("worker_callbacks")+` owed WHERE `+db.isUnreserved())
	}
	if upkeep {
		other = append(other, fmt.Sprintf(`id FROM %s FORCE INDEX (idx_reserved) WHERE status = 'processing' AND reserved_at < NOW() - INTERVAL %d SECOND`,
			db.table("jobs"), info.Constants.StaleTimeout))
	}
	if upkeep && info.PluginVersion != "" {
		other = append(other, `TO_SECONDS(next_run) FROM `+db.dueSchedules(), `id FROM `+db.dueDeadlines())
	}
	var orphans []string
	if upkeep && s.ownTables {
		orphans = []string{`1 FROM ` + db.table("worker_claims") + ` claim WHERE worker_id <> 0 AND NOT ` + db.isAlive("claim.worker_id"),
			`1 FROM ` + db.table("worker_callbacks") + ` owed WHERE worker_id <> 0 AND NOT ` + db.isAlive("owed.worker_id")}
	}
	return Lookout(firstOfEach(jobs) + `, ` + firstOfEach(other) + `, ` + firstOfEach(orphans) + ` <> ''`)
}

func firstOfEach(selects []string) string {
	if len(selects) == 0 {
		return `''`
	}
	return `CONCAT_WS(',', (SELECT ` + strings.Join(selects, ` LIMIT 1), (SELECT `) + ` LIMIT 1))`
}

// Signs returns what each lookout sees.
func (n *Network) Signs(ctx context.Context, lookouts []Lookout) ([]rows.Signs, error) {
	selects := make([]string, len(lookouts))
	for i, lookout := range lookouts {
		selects[i] = string(lookout)
	}
	all := make([]rows.Signs, len(lookouts))
	var signs rows.Signs
	err := n.selectEach(ctx, selects, []any{&signs.Jobs, &signs.Other, &signs.Orphans}, func(i int, fault error) {
		if all[i] = signs; fault != nil {
			all[i] = rows.Signs{Err: fault}
		}
	})
	return all, wrap(err, "look for the sites' work")
}
