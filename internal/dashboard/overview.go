package dashboard

import (
	"cmp"
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	mostQueues   = 100
	newestFailed = 5
)

type overview struct {
	Now        int64    `json:"now"`
	Queues     []queue  `json:"queues"`
	MoreQueues bool     `json:"moreQueues"`
	Workers    []worker `json:"workers"`
	// Running leaves out the jobs that are claimed ahead of a slot, or by a dead worker.
	Running  int          `json:"running"`
	Claimed  int          `json:"claimed"`
	Limits   []limit      `json:"limits"`
	Quotas   []quotaKey   `json:"quotas"`
	MoreKeys bool         `json:"moreKeys"`
	Failed   []jobSummary `json:"failed"`
}

type count struct {
	Jobs int64 `json:"jobs"`
	More bool  `json:"more"`
}

// countOf takes a number that was counted up to rows.MostCounted+1.
func countOf(jobs int64) count {
	return count{min(jobs, rows.MostCounted), jobs > rows.MostCounted}
}

type queue struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
	// Unserved reports that none of our live workers has the queue, and that nobody else is running its jobs.
	Unserved  bool  `json:"unserved"`
	Due       count `json:"due"`
	Delayed   count `json:"delayed"`
	Running   count `json:"running"`
	Buried    count `json:"buried"`
	OldestDue int64 `json:"oldestDue"`
}

type worker struct {
	ID      int64    `json:"id,string"`
	Host    string   `json:"host"`
	PID     int      `json:"pid"`
	Queues  []string `json:"queues"`
	Started int64    `json:"started"`
	Alive   bool     `json:"alive"`
	Problem string   `json:"problem"`
	Slots   int      `json:"slots"`
	Busy    int      `json:"busy"`
	// Longest is the job that it has been running for longest, if any.
	Longest *runningJob `json:"longest"`
}

type runningJob struct {
	ID      int64  `json:"id,string"`
	Handler string `json:"handler"`
}

type limit struct {
	Handler string      `json:"handler"`
	Source  rows.Source `json:"source"`
	Problem string      `json:"problem"`
	Max     int         `json:"max"`
	Window  float64     `json:"window"`
	Used    int         `json:"used"`
	Running int         `json:"running"`
	Full    bool        `json:"full"`
	FreesIn int64       `json:"freesIn"`
	Pending count       `json:"pending"`
}

func (d *dashboard) readOverview(ctx context.Context) (o overview, err error) {
	clock, err := d.store.ReadClock(ctx)
	if err != nil {
		return o, err
	}
	fleet, err := d.store.Fleet(ctx)
	if err != nil {
		return o, err
	}
	names, err := d.store.QueueNames(ctx, mostQueues+1)
	if err != nil {
		return o, err
	}
	gauges, err := d.store.QueueGauges(ctx, names[:min(len(names), mostQueues)], rows.MostCounted+1)
	if err != nil {
		return o, err
	}
	failed, err := d.store.NewestFailures(ctx, newestFailed)
	if err != nil {
		return o, err
	}
	o = overview{
		Now: clock.Now, Workers: convert(fleet.Members, workerOf), Failed: summarize(failed, clock),
		Queues:     convert(gauges, func(q rows.QueueGauges) queue { return queueOf(q, fleet) }),
		MoreQueues: len(names) > mostQueues,
	}
	o.Running, o.Claimed = len(fleet.Others), len(fleet.Others)
	for _, m := range fleet.Members {
		if o.Claimed += len(m.Jobs) + len(m.Returned); m.Alive {
			o.Running += min(len(m.Jobs), m.Slots)
		}
	}
	if o.Quotas, o.MoreKeys, err = d.readQuotas(ctx); err != nil {
		return o, err
	}
	o.Limits, err = d.readLimits(ctx)
	return o, err
}

func queueOf(q rows.QueueGauges, fleet rows.Fleet) queue {
	served := slices.ContainsFunc(fleet.Members, func(m rows.Member) bool { return m.Serves(q.Queue) }) ||
		slices.ContainsFunc(fleet.Others, func(job rows.RunningJob) bool { return rows.Fold(job.Queue) == rows.Fold(q.Queue) })
	return queue{
		Name: q.Queue, Paused: q.Paused, Unserved: !served, OldestDue: q.OldestDueAt,
		Due: countOf(q.Due), Delayed: countOf(q.Delayed), Running: countOf(q.Running), Buried: countOf(q.Buried),
	}
}

func workerOf(m rows.Member) worker {
	w := worker{
		ID: m.ID, Host: m.Host, PID: m.PID, Queues: append([]string{}, m.Queues...), Started: m.StartedAt.Unix(), Alive: m.Alive, Problem: m.Problem(),
		Slots: m.Slots, Busy: min(len(m.Jobs), m.Slots), // the others are claimed ahead
	}
	if len(m.Jobs) > 0 {
		job := slices.MaxFunc(m.Jobs, func(a, b rows.RunningJob) int { return cmp.Compare(a.For, b.For) })
		w.Longest = &runningJob{job.ID, job.Handler}
	}
	return w
}

func (d *dashboard) readLimits(ctx context.Context) ([]limit, error) {
	usages, err := d.limiter.All(ctx, nil)
	if err != nil {
		return nil, err
	}
	limits := make([]limit, len(usages))
	for i, usage := range usages {
		rule := usage.Rule
		pending, err := d.store.CountPendingOf(ctx, rule.Handler, rows.MostCounted+1)
		if err != nil {
			return nil, err
		}
		limits[i] = limit{
			Handler: rule.Handler, Source: rule.Source, Max: rule.Limit.Max, Window: rule.Limit.Window.Seconds(), Pending: countOf(pending),
			Used: usage.Completed, Running: usage.Running, Full: usage.Full, FreesIn: policy.WholeSeconds(usage.Wait),
		}
		if err := rule.Limit.Check(rule.Handler); err != nil {
			limits[i].Problem = err.Error()
		}
	}
	return limits, nil
}
