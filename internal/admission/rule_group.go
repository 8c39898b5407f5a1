package admission

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// groupLimit lets a job start while fewer jobs of its concurrency group are running than the job allows.
func groupLimit(a *Admission, need rows.Need) (*meter, bool, Wait) {
	if need.Group == "" || need.GroupLimit == 0 {
		return nil, true, Wait{}
	}
	m, group := a.groupMeter(need.Group)
	running := group.Jobs + m.reserved.Jobs
	// Only the worker that ran the last job can keep the next one apart from its deferred work.
	isTaken := need.GroupLimit == 1 && group.Holder != 0 && group.Holder != a.id
	return m, running < need.GroupLimit && !isTaken, Wait{
		Reason: "group", Need: rows.Need{Group: need.Group, GroupLimit: need.GroupLimit},
		Describe: func() (string, string) {
			state := fmt.Sprintf("is full: %d running, and the limit is %d", running, need.GroupLimit)
			if running == 0 {
				state = "stays with the worker that ran its last job, until that job's deferred work is done"
			}
			return "the concurrency group " + need.Group, fmt.Sprintf("Its concurrency group %s %s.", need.Group, state)
		},
	}
}

func (a *Admission) groupMeter(name string) (*meter, *groupLoad) {
	type key string
	name = rows.Fold(name)
	return meterOf(a, key(name), func() *groupLoad { return &groupLoad{load{name: name}} })
}

// groupLoad is the counter of a concurrency group.
type groupLoad struct{ load }

func (g *groupLoad) read(ctx context.Context, from database.Reader) (err error) {
	g.Load, err = ReadGroupLoad(ctx, from, g.name)
	return err
}

// readAll also learns the other busy groups. Where there is one for each customer,
// their jobs would else each be picked and refused first.
func (*groupLoad) readAll(ctx context.Context, a *Admission) {
	loads, err := readGroupLoads(ctx, a.db)
	for name := range loads {
		a.groupMeter(name)
	}
	for _, m := range a.meters {
		if group, ok := m.counter.(*groupLoad); ok {
			group.Load = loads[group.name]
			a.noteRead(m, err)
		}
	}
}

// ReadGroupLoad returns what is running in a concurrency group.
func ReadGroupLoad(ctx context.Context, db database.Reader, group string) (Load, error) {
	return readLoad(ctx, db, "idx_group_status", "concurrency_group", group)
}

// readGroupLoads returns what is running in each group, by folded name. It is no exact check:
// spellings that SQL finds equal and Fold does not are listed under one of them.
func readGroupLoads(ctx context.Context, db database.Reader) (map[string]Load, error) {
	loads := map[string]Load{}
	query := `SELECT concurrency_group, ` + loadsBy(db, "idx_reserved") + ` AND concurrency_group IS NOT NULL GROUP BY concurrency_group`
	err := db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var group string
		var load Load
		err := row.Scan(&group, &load.Jobs, &load.Cost, &load.Holder)
		loads[rows.Fold(group)] = load
		return err
	})
	return loads, database.Wrap(err, "count the running jobs of all groups")
}
