package limiter

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// Admission decides which jobs may start. It is of no use outside this module, and not for concurrent use.
//
// It answers from memory while the worker looks for jobs, so that stepping over one costs no query.
// Those answers may be out of date; Verify gives the exact ones, under the fleet's lock.
type Admission struct {
	store    *wpdb.Store
	rules    *rulebook
	site     site.Constants
	log      *slog.Logger
	meters   map[meterKey]*meter
	reported map[string]time.Time
}

// NewAdmission applies the site's cost budgets, the jobs' concurrency groups and the handlers' rate limits.
func NewAdmission(store *wpdb.Store, constants site.Constants, log *slog.Logger) *Admission {
	constants.QueueBudgets, constants.GroupBudgets = foldBudgets(constants.QueueBudgets), foldBudgets(constants.GroupBudgets)
	return &Admission{
		store: store, rules: newRulebook(store), site: constants, log: log,
		meters: map[meterKey]*meter{}, reported: map[string]time.Time{},
	}
}

func foldBudgets(budgets map[string]int) map[string]int {
	folded := map[string]int{}
	for name, budget := range budgets {
		if other, found := folded[rows.Fold(name)]; !found || budget < other {
			folded[rows.Fold(name)] = budget
		}
	}
	return folded
}

// meterLifetime is how long a meter that nothing uses is kept. Loading a window again costs a query per place.
const meterLifetime = time.Minute

// BeginRound forgets the reservations of the last round, and reads again the meters that jobs are waiting for.
func (a *Admission) BeginRound(ctx context.Context) error {
	if err := a.rules.refresh(ctx); err != nil {
		return err
	}
	for key, m := range a.meters {
		m.reserved = rows.Load{}
		if m.wanted && m.untilWorthReading() <= 0 {
			if err := m.read(ctx, a.store.Reader); err != nil {
				return err
			}
		}
		holdsPlaces := m.window != nil && m.window.free() < m.window.limit.Max-m.running()
		if !m.wanted && m.ours == 0 && !holdsPlaces && (m.window == nil || time.Since(m.readAt) > meterLifetime) {
			delete(a.meters, key)
		}
		m.wanted = false
	}
	return nil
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

// Check returns a job's ticket or, if the job must wait, just that part of its need that is not met.
func (a *Admission) Check(need rows.Need) (ticket Ticket, unmet *rows.Need) {
	ticket.cost = need.Cost
	require := func(m *meter, fits bool, part rows.Need) {
		ticket.meters = append(ticket.meters, m)
		if !fits && unmet == nil {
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
	if need.Group != "" {
		budget := a.site.GroupBudgets[rows.Fold(need.Group)]
		if need.GroupLimit > 0 || (budget > 0 && need.Cost > 0) {
			m := a.meter(groupMeter, need.Group)
			hasPlace := need.GroupLimit == 0 || m.load.Jobs+m.reserved.Jobs < need.GroupLimit
			require(m, a.affords(m, budget, need.Cost) && hasPlace, rows.Need{Group: need.Group, GroupLimit: need.GroupLimit, Cost: need.Cost})
		}
	}
	if len(a.site.QueueBudgets) > 0 && need.Cost > 0 {
		if budget := a.site.QueueBudgets[rows.Fold(need.Queue)]; budget > 0 {
			m := a.meter(queueMeter, need.Queue)
			require(m, a.affords(m, budget, need.Cost), rows.Need{Queue: need.Queue, Cost: need.Cost})
		}
	}
	return ticket, unmet
}

func (a *Admission) affords(m *meter, budget int, cost int64) bool {
	if budget == 0 || cost == 0 {
		return true
	}
	if cost > int64(budget) {
		kind := map[meterKind]string{groupMeter: "group", queueMeter: "queue"}[m.key.kind]
		a.report("jobs cost more than their whole budget and cannot run until it is raised",
			fmt.Sprintf("they cost %d, and the budget of %s %s is %d", cost, kind, m.key.name, budget))
	}
	return m.load.Cost+m.reserved.Cost+cost <= int64(budget)
}

// Reserve counts a job against its meters for the rest of the round.
func (a *Admission) Reserve(ticket Ticket) {
	for _, m := range ticket.meters {
		m.reserved.Jobs++
		m.reserved.Cost += ticket.cost
	}
}

// Verify takes the fleet's lock and reads the meters of the given needs, so that Check is exact for them
// until the claim ends. It drops all reservations. It returns false if another worker has the lock.
func (a *Admission) Verify(ctx context.Context, claim *wpdb.Claim, needs []rows.Need) (bool, error) {
	// The jobs are locked by now, so a limit that was stored before its job was dispatched is sure to be seen.
	if err := a.rules.read(ctx, claim.Reader); err != nil {
		return false, err
	}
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
	if len(meters) == 0 {
		return true, nil
	}
	if inside, err := claim.TryGate(ctx); !inside {
		return false, err
	}
	for m := range meters {
		if err := m.read(ctx, claim.Reader); err != nil {
			return false, err
		}
	}
	return true, nil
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
			if m.window != nil {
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
		a.reported[cause] = time.Now()
		a.log.Error(problem, "cause", cause)
	}
}

var start = time.Now()

// sinceStart is a monotonic clock, so that setting the system's clock frees no place.
func sinceStart() time.Duration {
	return time.Since(start)
}
