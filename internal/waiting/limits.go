package waiting

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/limiter"
)

func (in *inquiry) checkRateLimit(ctx context.Context) error {
	declared := slices.Clip(in.code.Rules)
	// A job whose payload, or the limit in it, cannot be read does not wait: it is buried.
	payload, _ := jobs.DecodePayload(in.job.Payload)
	if carried := policy.ReadReserved(payload).Settings.RateLimit; carried.Max > 0 {
		declared = append(declared, rows.Rule{Handler: in.job.Handler, Source: rows.FromPayload, Limit: carried})
	}
	usage, err := limiter.Measure(ctx, in.store, in.job.Handler, declared)
	if err != nil || !usage.Full {
		return err
	}
	rule := usage.Rule
	if malformed := rule.Limit.Check(rule.Handler); malformed != nil {
		in.add(RateLimit, "No job of its handler can run, because %s.", malformed)
		return nil
	}
	in.add(RateLimit, "The rate limit of %s (source: %s) is full, with %d completed and %d running. A place frees in %d s.",
		rule.Limit, rule.Source, usage.Completed, usage.Running, policy.WholeSeconds(usage.Wait))
	return nil
}

// need is the job's group and cost. A Go handler's own apply to a job that was dispatched without them.
func (in *inquiry) need() rows.Need {
	defaults := in.code.GoDefaults
	need := rows.Need{Group: defaults.Group, GroupLimit: defaults.GroupLimit, Cost: in.job.Cost}
	if group := in.job.Group; group != nil && *group != "" {
		need.Group, need.GroupLimit = *group, 0
		if in.job.GroupLimit != nil {
			need.GroupLimit = *in.job.GroupLimit
		}
	}
	if need.Cost == 1 && defaults.Cost > 0 {
		need.Cost = int64(defaults.Cost)
	}
	return need
}

func (in *inquiry) checkGroupAndBudgets(ctx context.Context) error {
	budgets, err := in.store.SharedBudgets(ctx)
	if err != nil {
		return err
	}
	if in.code.Budgets != nil {
		budgets = *in.code.Budgets
	}
	need := in.need()
	if need.Group != "" {
		load, err := in.store.GroupLoad(ctx, need.Group)
		if err != nil {
			return err
		}
		if need.GroupLimit > 0 && load.Jobs >= need.GroupLimit {
			in.add(Group, "Its concurrency group %s is full: %d running, and the limit is %d.", need.Group, load.Jobs, need.GroupLimit)
		}
		in.checkBudget("group "+need.Group, budgetOf(budgets.Groups, need.Group), need.Cost, load)
	}
	load, err := in.store.QueueLoad(ctx, in.job.Queue)
	in.checkBudget("queue "+in.job.Queue, budgetOf(budgets.Queues, in.job.Queue), need.Cost, load)
	return err
}

func (in *inquiry) checkBudget(owner string, budget, cost int64, load rows.Load) {
	switch {
	case budget == 0 || cost == 0:
	case cost > budget:
		in.add(Budget, "It costs %d, and the whole budget of %s is %d. It cannot run until that is raised.", cost, owner, budget)
	case load.Cost+cost > budget:
		in.add(Budget, "It costs %d, and running jobs use %d of the budget of %s, which is %d.", cost, load.Cost, owner, budget)
	}
}

// budgetOf is the smallest budget among the spellings of a name, or 0 for none.
func budgetOf(budgets map[string]int, name string) (least int64) {
	for spelling, budget := range budgets {
		if rows.Fold(spelling) == rows.Fold(name) && (least == 0 || int64(budget) < least) {
			least = int64(budget)
		}
	}
	return least
}
