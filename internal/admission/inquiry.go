package admission

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Explain makes a worker's decision for a job, on today's counts and without claiming anything. The declared rules and quotas
// count as stored, and the budgets, if given, replace those that the fleet shares.
func Explain(
	ctx context.Context, db *database.DB, need rows.Need, payload []byte, declared []rows.Rule, quotas []QuotaRule, budgets *Budgets,
) ([]Wait, error) {
	a := newInquiry(db)
	if budgets != nil {
		a.budgets, a.ownBudgets = foldBudgets(*budgets), true
	}
	if err := a.refreshBudgets(ctx); err != nil {
		return nil, err
	}
	if err := a.readLimits(ctx, declared); err != nil {
		return nil, err
	}
	if err := a.readQuotas(ctx, quotas); err != nil {
		return nil, err
	}
	for _, m := range a.Decide(need).meters {
		if err := m.read(ctx, db); err != nil {
			return nil, err
		}
	}
	return a.Waits(ctx, need, payload)
}

// Behind returns the wait of a heavier job that comes before a job in one of its keys, and the id of that job, or else zero.
// eachAhead visits the jobs before it, with their payloads as JSON.
func Behind(
	ctx context.Context, db *database.DB, handler string, payload []byte, quotas []QuotaRule, eachAhead func(visit func(*rows.Stored)) error,
) (id int64, _ Wait, _ error) {
	a := newInquiry(db)
	err := a.readQuotas(ctx, quotas)
	heaviest, _ := a.Charges(handler, payload) // a job that is to be buried has none
	if err != nil || !slices.ContainsFunc(heaviest, func(c rows.Charge) bool { return c.Quota.Units != "" }) {
		return 0, Wait{}, err
	}
	ids := make([]int64, len(heaviest))
	err = eachAhead(func(other *rows.Stored) {
		charges, _ := a.Charges(other.Need.Handler, other.Payload)
		for _, charge := range charges {
			if i := slices.IndexFunc(heaviest, func(c rows.Charge) bool { return c.Bucket == charge.Bucket && c.Units < charge.Units }); i >= 0 {
				heaviest[i], ids[i] = charge, other.ID
			}
		}
	})
	err = cmp.Or(err, a.tallies.read(ctx, db, heaviest, inquirySteps))
	for i, charge := range heaviest {
		if wait, fits := a.quota(charge, nil); !fits && err == nil {
			return ids[i], wait, nil
		}
	}
	return 0, Wait{}, err
}

// Waits is Decide for a job that is asked about, on a fresh reading of its quotas. The payload is JSON.
func (a *Admission) Waits(ctx context.Context, need rows.Need, payload []byte) ([]Wait, error) {
	charges, never := a.Charges(need.Handler, payload)
	if never != nil {
		return []Wait{{Reason: "quota", Describe: func() (string, string) {
			return "its burial: " + never.Error(), "It will be buried without running: " + never.Error() + "."
		}}}, nil
	}
	err := a.tallies.read(ctx, a.db, slices.Concat(charges, a.probeCharge(need.Handler)), inquirySteps)
	return a.Decide(need, charges...).Waits, err
}

// Usage returns the state of a handler's limit.
func (l *Limits) Usage(ctx context.Context, query rows.UsageQuery) (rows.Usage, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.inquiry.readLimits(ctx, nil); err != nil {
		return rows.Usage{}, err
	}
	return l.inquiry.usage(ctx, query)
}

// All returns the state of every limit, by name, as if the given rules were stored too.
func (l *Limits) All(ctx context.Context, declared []rows.Rule) (all []rows.Usage, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.inquiry.readLimits(ctx, declared); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(l.inquiry.limits.inForce)) {
		usage, err := l.inquiry.usage(ctx, rows.UsageQuery{Handler: name})
		if err != nil {
			return nil, err
		}
		all = append(all, usage)
	}
	return all, nil
}

// newInquiry returns an admission that only answers questions.
func newInquiry(db *database.DB) *Admission {
	return New(db, slog.New(slog.DiscardHandler))
}

func (a *Admission) readLimits(ctx context.Context, declared []rows.Rule) error {
	maps.DeleteFunc(a.meters, func(_ any, m *meter) bool {
		m.wanted = false
		return !m.worthKeeping()
	})
	a.limits = newRulebook(a.db)
	for _, rule := range declared {
		a.limits.declared[ruleKey{rule.Handler, rule.Source}] = knownRule{limit: rule.Limit}
	}
	return a.limits.read(ctx, a.db)
}

func (a *Admission) usage(ctx context.Context, query rows.UsageQuery) (rows.Usage, error) {
	rule, limited := a.limits.ruleFor(query.Handler)
	if !limited {
		return rows.Usage{}, nil
	}
	m, runs := a.rateMeter(rule)
	err := m.read(ctx, a.db)
	a.noteRead(m, err)
	if err != nil {
		return rows.Usage{}, err
	}
	m.reserved.Jobs = 0
	if slices.Contains(runs[0].running, query.Asker) {
		m.reserved.Jobs = -1
	}
	usage := rows.Usage{Rule: rule, Running: runs.running() + m.reserved.Jobs}
	w := runs.tightest(usage.Running)
	usage.Rule.Limit, usage.Completed = w.limit, w.completed()
	if waits := a.Decide(rows.Need{Handler: query.Handler}).Waits; len(waits) > 0 {
		usage.Full, usage.Wait = true, waits[0].For
	}
	return usage, nil
}

// Limits sets rate limits, and reports on them and on quotas. Its answers cover all workers on the database. It is safe for concurrent use.
type Limits struct {
	db *database.DB

	mu      sync.Mutex
	inquiry *Admission
}

// NewLimits returns those of a site whose tables are prepared.
func NewLimits(db *database.DB) *Limits {
	return &Limits{db: db, inquiry: newInquiry(db)}
}

// Set stores a rule in place of its source's rule for any spelling of the name, or removes that if the rule has no limit.
func (l *Limits) Set(ctx context.Context, rule rows.Rule) error {
	if strings.TrimSpace(rule.Handler) == "" {
		return errors.New("the handler name is empty")
	}
	if err := rule.Limit.Check(rule.Handler); err != nil {
		return err
	}
	stored, err := Rules(ctx, l.db)
	if err == nil {
		err = saveRule(ctx, l.db, rule)
	}
	for _, other := range stored {
		if err == nil && other.Source == rule.Source && other.Handler != rule.Handler && rows.Fold(other.Handler) == rows.Fold(rule.Handler) {
			err = saveRule(ctx, l.db, rows.Rule{Handler: other.Handler, Source: other.Source})
		}
	}
	return err
}
