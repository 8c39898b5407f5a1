package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
)

const (
	mostQueues   = 100
	newestFailed = 5
)

type overview struct {
	Now int64 `json:"now"`
	// HasJobs and HasHooks say which kinds of work the page is to show.
	HasJobs    bool        `json:"hasJobs"`
	HasHooks   bool        `json:"hasHooks"`
	Queues     []queueView `json:"queues"`
	MoreQueues bool        `json:"moreQueues"`
	Workers    []worker    `json:"workers"`
	// Running counts events and actions too. It leaves out the jobs that are claimed ahead of a slot, or by a dead worker.
	Running  int          `json:"running"`
	Claimed  int          `json:"claimed"`
	Limits   []limit      `json:"limits"`
	Quotas   []quotaKey   `json:"quotas"`
	MoreKeys bool         `json:"moreKeys"`
	Holds    []hold       `json:"holds"`
	Failed   []jobSummary `json:"failed"`
}

type count struct {
	Jobs int64 `json:"jobs"`
	More bool  `json:"more"`
}

// countOf takes a number that was counted up to admin.MostCounted+1.
func countOf(jobs int64) count {
	return count{min(jobs, admin.MostCounted), jobs > admin.MostCounted}
}

type queueView struct {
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
	// Longest is what it has been running for longest, if any.
	Longest *runningJob `json:"longest"`
}

type runningJob struct {
	ID      int64  `json:"id,string"`
	Handler string `json:"handler"`
	// IsRun reports an event or an action, whose Handler is its hook.
	IsRun bool `json:"isRun"`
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
	clock, err := admin.ReadClock(ctx, d.DB)
	if err != nil {
		return o, err
	}
	workers, err := d.readFleet(ctx)
	if err != nil {
		return o, err
	}
	o = overview{
		Now: clock.Now, HasJobs: d.Store != nil, HasHooks: true, Running: len(workers.Others), Claimed: len(workers.Others),
		Workers: convert(workers.Members, func(m fleet.Member) worker { return workerOf(m, workers) }),
	}
	for _, m := range workers.Members {
		if o.Claimed += len(m.Jobs) + len(m.Returned) + workers.HookSlots(m); m.Alive {
			o.Running += min(len(m.Jobs), m.Slots) + workers.HookSlots(m)
		}
	}
	if o.Holds, err = d.readHolds(ctx); err != nil {
		return o, err
	}
	if o.Quotas, o.MoreKeys, err = d.readQuotas(ctx); err != nil || !o.HasJobs {
		return o, err
	}
	if o.HasHooks, err = admin.WorksHooks(ctx, d.DB); err != nil {
		return o, err
	}
	err = d.addJobs(ctx, &o, workers, clock)
	return o, err
}

func (d *dashboard) addJobs(ctx context.Context, o *overview, workers admin.Fleet, clock admin.Clock) error {
	worked := slices.Clone(d.Store.Queues())
	for _, m := range workers.Members {
		for _, name := range m.Queues {
			if m.Alive && !rows.HasQueue(worked, name) {
				worked = append(worked, name)
			}
		}
	}
	names, err := admin.QueueNames(ctx, d.DB, worked, mostQueues+1)
	if err != nil {
		return err
	}
	gauges, err := admin.MeasureQueues(ctx, d.DB, names[:min(len(names), mostQueues)], admin.MostCounted+1)
	if err != nil {
		return err
	}
	failed, err := admin.NewestFailures(ctx, d.DB, newestFailed)
	if err != nil {
		return err
	}
	o.Queues = convert(gauges, func(q admin.QueueGauges) queueView { return queueOf(q, workers) })
	o.MoreQueues, o.Failed = len(names) > mostQueues, summarize(failed, clock)
	o.Limits, err = d.readLimits(ctx, workers)
	return err
}

func queueOf(q admin.QueueGauges, workers admin.Fleet) queueView {
	served := slices.ContainsFunc(workers.Members, func(m fleet.Member) bool { return m.Serves(q.Queue) }) ||
		slices.ContainsFunc(workers.Others, func(job fleet.RunningJob) bool { return rows.Fold(job.Queue) == rows.Fold(q.Queue) })
	return queueView{
		Name: q.Queue, Paused: q.Paused, Unserved: !served, OldestDue: q.OldestDueAt,
		Due: countOf(q.Due), Delayed: countOf(q.Delayed), Running: countOf(q.Running), Buried: countOf(q.Buried),
	}
}

func workerOf(m fleet.Member, all admin.Fleet) worker {
	w := worker{
		ID: m.ID, Host: m.Host, PID: m.PID, Queues: append([]string{}, m.Queues...), Started: m.StartedAt.Unix(), Alive: m.Alive, Problem: admin.ProblemOf(m),
		Slots: m.Slots, Busy: all.Busy(m),
	}
	var longest time.Duration
	if len(m.Jobs) > 0 {
		job := slices.MaxFunc(m.Jobs, func(a, b fleet.RunningJob) int { return cmp.Compare(a.For, b.For) })
		w.Longest, longest = &runningJob{ID: job.ID, Handler: job.Handler}, job.For
	}
	if running := all.Runs[m.ID]; len(running) > 0 {
		if length, _ := running[0].Duration(); length >= longest {
			w.Longest = &runningJob{running[0].ID, running[0].Hook, true}
		}
	}
	return w
}

func (d *dashboard) readLimits(ctx context.Context, workers admin.Fleet) ([]limit, error) {
	usages, err := d.limiter.All(ctx, fleet.MalformedLimits(workers.Members))
	if err != nil {
		return nil, err
	}
	limits := make([]limit, len(usages))
	for i, usage := range usages {
		rule := usage.Rule
		pending, err := admin.CountPendingOf(ctx, d.DB, rule.Handler, admin.MostCounted+1)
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

// hold is that of a handler or a hook.
type hold struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Why      string `json:"why"`
	IsOutage bool   `json:"isOutage"`
	FreesIn  int64  `json:"freesIn"`
}

func (d *dashboard) readHolds(ctx context.Context) ([]hold, error) {
	holds, err := d.limiter.WholeHolds(ctx)
	return convert(holds, func(h *admission.HoldState) hold {
		kind, name, _ := h.Subject()
		return hold{kind, name, h.Sentence(), h.IsOutage(), policy.WholeSeconds(h.Left())}
	}), err
}

// The overview has up to heldShown held keys of each quota, and keysShown others.
const heldShown, keysShown = 50, 5

func pickKeys(all []admission.KeyUsage) []admission.KeyUsage {
	var held, others []admission.KeyUsage
	for _, key := range all {
		if key.Hold != nil && len(held) < heldShown {
			held = append(held, key)
		} else if key.Hold == nil && len(others) < keysShown {
			others = append(others, key)
		}
	}
	return append(held, others...)
}

// quotaKey is one key of a quota, by the window that holds it or else is fullest.
type quotaKey struct {
	Quota   string `json:"quota"`
	Rule    string `json:"rule"`
	Problem string `json:"problem"`
	// Key is nil for a quota that has none.
	Key     *string `json:"key"`
	Window  string  `json:"window"`
	Max     int64   `json:"max"`
	Used    int64   `json:"used"`
	Cause   string  `json:"cause"`
	FreesIn int64   `json:"freesIn"`
	// Hold says who has asked for one, and NextUnits what the key's next job takes, if that is known.
	Hold      string `json:"hold"`
	NextUnits int64  `json:"nextUnits"`
	// These are the whole quota's.
	Handlers []string `json:"handlers"`
	HasUnits bool     `json:"hasUnits"`
	Pending  count    `json:"pending"`
}

func (d *dashboard) readQuotas(ctx context.Context) (keys []quotaKey, more bool, err error) {
	usages, err := waiting.Quotas(ctx, d.limiter, d.Store, nil)
	keys = []quotaKey{}
	for _, usage := range usages {
		if usage.Malformed != "" {
			keys = append(keys, quotaKey{Quota: usage.Handlers[0], Problem: usage.Malformed, Handlers: []string{}, Pending: countOf(usage.Pending)})
		}
		picked := pickKeys(usage.Keys)
		more = more || len(usage.Keys) > len(picked)
		for _, key := range picked {
			shown := quotaKey{
				Quota: usage.Name, Rule: usage.String(), Cause: key.Cause, FreesIn: policy.WholeSeconds(key.Wait), Hold: key.Hold.Sentence(),
				NextUnits: key.NextUnits, Handlers: append([]string{}, usage.Handlers...), HasUnits: usage.Units != "", Pending: countOf(usage.Pending),
			}
			if len(usage.Hooks) > 0 {
				shown.Rule += " --hooks=" + strings.Join(usage.Hooks, ",")
			}
			if usage.Per != "" {
				shown.Key = &key.Key
			}
			fullest := -1.0
			for i, w := range usage.Windows {
				if share := float64(key.Used[i]) / float64(w.Max); w.String() == key.Cause || (share > fullest && shown.Window != key.Cause) || i == 0 {
					fullest, shown.Window, shown.Max, shown.Used = share, w.String(), w.Max, key.Used[i]
				}
			}
			keys = append(keys, shown)
		}
	}
	return keys, more, err
}
