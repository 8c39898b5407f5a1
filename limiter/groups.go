package limiter

import "context"

// fewGroups is the most groups that a round reads one by one. Reading them all at once costs a row for every running job.
const fewGroups = 8

// readGroups brings the meters of groups up to date. Where there are many, as with one for each customer,
// it also learns the other busy groups, whose jobs would else each be picked and refused first.
func (a *Admission) readGroups(ctx context.Context, due []*meter) {
	if len(due) <= fewGroups {
		for _, m := range due {
			a.read(ctx, m, a.store.Reader)
		}
		return
	}
	loads, err := a.store.GroupLoads(ctx)
	a.reportUnchecked(err)
	for name := range loads {
		a.meter(groupMeter, name)
	}
	for key, m := range a.meters {
		if key.kind == groupMeter {
			m.load = loads[key.name]
			m.noteRead(err)
		}
	}
}
