package limiter

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// SetBudgets applies a site's cost budgets and shares them with the fleet. Without this call, those last shared apply.
func (a *Admission) SetBudgets(ctx context.Context, budgets rows.Budgets) error {
	a.budgets, a.ownBudgets = foldBudgets(budgets), true
	return a.store.ShareBudgets(ctx, budgets)
}

func (a *Admission) refreshBudgets(ctx context.Context) error {
	if a.ownBudgets || time.Since(a.budgetsReadAt) < rulesMaxAge {
		return nil
	}
	budgets, err := a.store.SharedBudgets(ctx)
	if err == nil {
		a.budgets, a.budgetsReadAt = foldBudgets(budgets), time.Now()
	}
	return err
}

// foldBudgets gives names that differ only in case, which SQL counts together, the smallest of their budgets.
func foldBudgets(budgets rows.Budgets) rows.Budgets {
	fold := func(byName map[string]int) map[string]int {
		folded := map[string]int{}
		for name, budget := range byName {
			if other, found := folded[rows.Fold(name)]; !found || budget < other {
				folded[rows.Fold(name)] = budget
			}
		}
		return folded
	}
	return rows.Budgets{Queues: fold(budgets.Queues), Groups: fold(budgets.Groups)}
}

func (a *Admission) affords(m *meter, budget int, need rows.Need) bool {
	if budget == 0 || need.Cost == 0 {
		return true
	}
	if need.Cost > int64(budget) && need.Handler != "" {
		kind := map[meterKind]string{groupMeter: "group", queueMeter: "queue"}[m.key.kind]
		a.tooDear[need.Handler] = fmt.Sprintf("they cost %d, and the budget of %s %s is %d", need.Cost, kind, m.key.name, budget)
		a.report("jobs cost more than their whole budget and cannot run until it is raised", need.Handler+": "+a.tooDear[need.Handler])
	}
	return m.load.Cost+m.reserved.Cost+need.Cost <= int64(budget)
}

// TooDear explains why a handler's jobs can never run, if one has been seen to cost more than its whole budget.
func (a *Admission) TooDear(handler string) string {
	return a.tooDear[handler]
}
