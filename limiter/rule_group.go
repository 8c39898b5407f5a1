package limiter

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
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
	return meterOf(a, key(name), func() *groupLoad { return &groupLoad{name: name} })
}

// groupLoad is the counter of a concurrency group.
type groupLoad struct {
	load
	name string
}

func (g *groupLoad) read(ctx context.Context, from wpdb.Reader) (err error) {
	g.Load, err = from.GroupLoad(ctx, g.name)
	return err
}

// readAll also learns the other busy groups. Where there is one for each customer,
// their jobs would else each be picked and refused first.
func (*groupLoad) readAll(ctx context.Context, a *Admission) {
	loads, err := a.store.GroupLoads(ctx)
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
