package limiter

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// Admission decides which jobs may start. It is of no use outside this module, and not for concurrent use.
//
// It answers from memory while the worker looks for jobs, so that stepping over one costs no query.
// Those answers may be out of date; Verify gives the exact ones, under the fleet's lock.
type Admission struct {
	store    *wpdb.Store
	rules    *rulebook
	log      *slog.Logger
	meters   map[meterKey]*meter
	reported map[string]time.Time

	budgets       rows.Budgets
	ownBudgets    bool
	budgetsReadAt time.Time
	tooDear       map[string]string

	// After finding the fleet's lock taken, one round steps over all jobs that need it, to reach those behind them.
	gateWasBusy, yielding bool
}

// NewAdmission applies cost budgets, the jobs' concurrency groups and the handlers' rate limits.
func NewAdmission(store *wpdb.Store, log *slog.Logger) *Admission {
	return &Admission{
		store: store, rules: newRulebook(store), log: log,
		meters: map[meterKey]*meter{}, reported: map[string]time.Time{}, tooDear: map[string]string{},
	}
}

// BeginRound forgets the reservations of the last round, and reads again the meters that jobs are waiting for.
func (a *Admission) BeginRound(ctx context.Context) error {
	if err := a.rules.refresh(ctx); err != nil {
		return err
	}
	if err := a.refreshBudgets(ctx); err != nil {
		return err
	}
	a.yielding, a.gateWasBusy = a.gateWasBusy, false
	var groups []*meter
	for key, m := range a.meters {
		due := (m.outdated && !m.hasRoom()) || (m.wanted && m.untilWorthReading() <= 0)
		switch {
		case !m.worthKeeping():
			delete(a.meters, key)
		case due && key.kind == groupMeter:
			groups = append(groups, m)
		case due:
			a.read(ctx, m, a.store.Reader)
		}
		m.reserved, m.wanted = rows.Load{}, false
	}
	a.readGroups(ctx, groups)
	return nil
}

func (a *Admission) read(ctx context.Context, m *meter, from wpdb.Reader) {
	a.reportUnchecked(m.read(ctx, from))
}

func (a *Admission) reportUnchecked(err error) {
	if err != nil {
		a.report("jobs wait because their limit cannot be checked", err.Error())
	}
}

// Doubt has the next round read every meter, however lately it was read.
func (a *Admission) Doubt() {
	for _, m := range a.meters {
		m.outdated = true
	}
}

// Yielding reports that jobs which need admission are being stepped over because another worker has the fleet's lock.
func (a *Admission) Yielding() bool {
	return a.yielding || a.gateWasBusy
}

// ReadRules reads the limits afresh. Once a claim has locked its jobs, that finds any limit that was stored before its job.
func (a *Admission) ReadRules(ctx context.Context, claim *wpdb.Claim) error {
	return a.rules.read(ctx, claim.Reader)
}

// Declare notes the limit in a handler's description.
func (a *Admission) Declare(ctx context.Context, handler attempt.Handler) error {
	return a.rules.declare(ctx, handler.Name, rows.FromConfig, handler.Settings.RateLimit)
}

// DeclareBoot notes all the limits that the site registers while it boots.
func (a *Admission) DeclareBoot(ctx context.Context, limits map[string]policy.Limit) error {
	return a.rules.declareAll(ctx, rows.FromBoot, limits)
}

// Carry notes a limit from a job's payload or middleware.
func (a *Admission) Carry(ctx context.Context, handler string, source rows.Source, limit policy.Limit) error {
	return a.rules.carry(ctx, handler, source, limit)
}

// Rule returns the rate limit that is in force for a handler.
func (a *Admission) Rule(handler string) (rows.Rule, bool) {
	return a.rules.ruleFor(handler)
}

// Ticket is the meters that a job counts against. It is empty for a job that needs no admission.
type Ticket struct {
	meters []*meter
	cost   int64
}

// Constrained reports whether the job needs admission.
func (t Ticket) Constrained() bool {
	return len(t.meters) > 0
}

// FreesOnEnd reports whether the job's end makes room at once, as in a group or a budget. A rate limit holds its place for longer.
func (t Ticket) FreesOnEnd() bool {
	return slices.ContainsFunc(t.meters, func(m *meter) bool { return m.window == nil })
}

// Check returns a job's ticket or, if the job must wait, just that part of its need that is not met.
// Of several it names the group last, since each group that frees would have the jobs read again in vain.
func (a *Admission) Check(need rows.Need) (ticket Ticket, unmet *rows.Need) {
	ticket.cost = need.Cost
	require := func(m *meter, fits bool, part rows.Need) {
		ticket.meters = append(ticket.meters, m)
		if (!fits || m.failed || a.Yielding()) && unmet == nil {
			m.wanted, unmet = true, &part
		}
	}

	if rule, limited := a.rules.ruleFor(need.Handler); limited {
		if err := rule.Limit.Check(rule.Handler); err != nil {
			a.report("jobs wait for their rate limit to be mended", err.Error())
			return Ticket{}, &rows.Need{Handler: need.Handler}
		}
		m := a.windowMeter(rule)
		require(m, m.window.free() > m.reserved.Jobs, rows.Need{Handler: need.Handler})
	}
	if len(a.budgets.Queues) > 0 && need.Cost > 0 {
		if budget := a.budgets.Queues[rows.Fold(need.Queue)]; budget > 0 {
			m := a.meter(queueMeter, need.Queue)
			require(m, a.affords(m, budget, need), rows.Need{Queue: need.Queue, Cost: need.Cost})
		}
	}
	if need.Group != "" {
		budget := a.budgets.Groups[rows.Fold(need.Group)]
		if need.GroupLimit > 0 || (budget > 0 && need.Cost > 0) {
			m := a.meter(groupMeter, need.Group)
			hasPlace := need.GroupLimit == 0 || m.load.Jobs+m.reserved.Jobs < need.GroupLimit
			require(m, a.affords(m, budget, need) && hasPlace, rows.Need{Group: need.Group, GroupLimit: need.GroupLimit, Cost: need.Cost})
		}
	}
	return ticket, unmet
}

// Reserve counts a job against its meters for the rest of the round.
func (a *Admission) Reserve(ticket Ticket) {
	for _, m := range ticket.meters {
		m.reserved.Jobs++
		m.reserved.Cost += ticket.cost
	}
}

// Verify takes the fleet's lock and reads the meters of the given needs, so that Check is exact for them
// until the claim ends. If it cannot, Check refuses them. It drops all reservations.
func (a *Admission) Verify(ctx context.Context, claim *wpdb.Claim, needs []rows.Need) {
	for _, m := range a.meters {
		m.reserved = rows.Load{}
	}
	meters := map[*meter]bool{}
	for _, need := range needs {
		ticket, _ := a.Check(need)
		for _, m := range ticket.meters {
			meters[m] = true
		}
	}
	if len(meters) == 0 || a.yielding {
		return
	}
	inside, err := claim.TryGate(ctx)
	a.gateWasBusy = !inside && err == nil
	for m := range meters {
		if inside {
			a.read(ctx, m, claim.Reader)
		} else if err != nil {
			m.readAt, m.failed = time.Now(), true
			a.reportUnchecked(err)
		}
	}
}

// Start counts a job whose claim has been committed.
func (a *Admission) Start(id int64, ticket Ticket) {
	for _, m := range ticket.meters {
		m.start(id, ticket.cost)
	}
}

// End notes that a job's result has been written.
func (a *Admission) End(ticket Ticket) {
	for _, m := range ticket.meters {
		m.ours--
		m.outdated = true
	}
}

// NextChance returns how long it is until a job that had to wait in this round may find room, or else longest.
func (a *Admission) NextChance(longest time.Duration) time.Duration {
	for _, m := range a.meters {
		if m.wanted {
			longest = min(longest, m.untilWorthReading())
			if m.window != nil && !m.failed {
				longest = min(longest, m.window.wait(m.running()))
			}
		}
	}
	return max(longest, 0)
}

// Wait returns how long it is until a handler's rate limit has a free place, as last seen.
func (a *Admission) Wait(handler string) time.Duration {
	if rule, limited := a.rules.ruleFor(handler); limited && rule.Limit.Max > 0 {
		m := a.windowMeter(rule)
		return m.window.wait(m.running())
	}
	return 0
}

func (a *Admission) meter(kind meterKind, name string) *meter {
	key := meterKey{kind, rows.Fold(name)}
	if a.meters[key] == nil {
		a.meters[key] = &meter{key: key}
	}
	return a.meters[key]
}

func (a *Admission) windowMeter(rule rows.Rule) *meter {
	m := a.meter(handlerMeter, rule.Handler)
	if m.window == nil || m.window.limit != rule.Limit {
		m.window = &window{handler: rule.Handler, limit: rule.Limit, clock: sinceStart}
	}
	return m
}

// report logs a lasting problem when it is first seen, and again every ten minutes.
func (a *Admission) report(problem, cause string) {
	if time.Since(a.reported[cause]) > 10*time.Minute {
		maps.DeleteFunc(a.reported, func(_ string, at time.Time) bool { return time.Since(at) > 10*time.Minute })
		a.reported[cause] = time.Now()
		a.log.Error(problem, "cause", cause)
	}
}

var start = time.Now()

// sinceStart is a monotonic clock, so that setting the system's clock frees no place.
func sinceStart() time.Duration {
	return time.Since(start)
}
