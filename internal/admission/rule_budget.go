package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// queueBudget lets a job start while its cost and that of its queue's running jobs fit the queue's budget.
func queueBudget(a *Admission, need rows.Need) (*meter, bool, Wait) {
	type key string
	budget := int64(a.budgets.Queues[rows.Fold(need.Queue)])
	if budget == 0 || need.Cost == 0 {
		return nil, true, Wait{}
	}
	m, queue := meterOf(a, key(rows.Fold(need.Queue)), func() *queueLoad { return &queueLoad{load{name: need.Queue}} })
	fits, wait := a.afford(need, "queue "+need.Queue, queue.Cost+m.reserved.Cost, budget)
	wait.Need.Queue = need.Queue
	return m, fits, wait
}

// groupBudget is queueBudget for the job's concurrency group.
func groupBudget(a *Admission, need rows.Need) (*meter, bool, Wait) {
	budget := int64(a.budgets.Groups[rows.Fold(need.Group)])
	if budget == 0 || need.Cost == 0 {
		return nil, true, Wait{}
	}
	m, group := a.groupMeter(need.Group)
	fits, wait := a.afford(need, "group "+need.Group, group.Cost+m.reserved.Cost, budget)
	wait.Need.Group = need.Group
	return m, fits, wait
}

func (a *Admission) afford(need rows.Need, owner string, used, budget int64) (bool, Wait) {
	wait := Wait{Reason: "budget", Need: rows.Need{Cost: need.Cost}, Describe: func() (string, string) {
		return "the budget of " + owner,
			fmt.Sprintf("It costs %d, and running jobs use %d of the budget of %s, which is %d.", need.Cost, used, owner, budget)
	}}
	if need.Cost > budget {
		excess := fmt.Sprintf("they cost %d, and the budget of %s is %d", need.Cost, owner, budget)
		if need.Handler != "" {
			a.report("jobs cost more than their whole budget and cannot run until it is raised", need.Handler+": "+excess)
		}
		wait.Describe = func() (string, string) {
			return "a larger budget: " + excess,
				fmt.Sprintf("It costs %d, and the whole budget of %s is %d. It cannot run until that is raised.", need.Cost, owner, budget)
		}
	}
	return used+need.Cost <= budget, wait
}

// foldBudgets gives names that differ only in case, which SQL counts together, the smallest of their budgets.
func foldBudgets(budgets Budgets) Budgets {
	fold := func(byName map[string]int) map[string]int {
		folded := map[string]int{}
		for name, budget := range byName {
			if other, found := folded[rows.Fold(name)]; name != "" && (!found || budget < other) {
				folded[rows.Fold(name)] = budget
			}
		}
		return folded
	}
	return Budgets{Queues: fold(budgets.Queues), Groups: fold(budgets.Groups)}
}

// queueLoad is the counter of a queue's budget.
type queueLoad struct{ load }

func (q *queueLoad) read(ctx context.Context, from database.Reader) (err error) {
	q.Load, err = readLoad(ctx, from, "idx_queue_claim", "queue", q.name)
	return err
}

// SetBudgets applies a site's cost budgets and shares them with the workers that have no PHP. Without this call, those last shared apply.
func (a *Admission) SetBudgets(ctx context.Context, budgets Budgets) error {
	a.budgets, a.ownBudgets = foldBudgets(budgets), true
	encoded, _ := json.Marshal(budgets) // strings and numbers always encode
	_, err := a.db.Pool().ExecContext(ctx, `INSERT INTO `+a.db.Table("worker_state")+` (name, value) VALUES ('budgets', ?)
		ON DUPLICATE KEY UPDATE value = ?`, string(encoded), string(encoded))
	return database.Wrap(err, "store the cost budgets")
}

func (a *Admission) refreshBudgets(ctx context.Context) error {
	if a.ownBudgets || time.Since(a.budgetsReadAt) < rulesMaxAge {
		return nil
	}
	var encoded []byte
	var budgets Budgets
	err := a.db.Pool().GetContext(ctx, &encoded, `SELECT IFNULL(MAX(value), '{}') FROM `+a.db.Table("worker_state")+` WHERE name = 'budgets'`)
	if err = cmp.Or(err, json.Unmarshal(encoded, &budgets)); err == nil {
		a.budgets, a.budgetsReadAt = foldBudgets(budgets), time.Now()
	}
	return database.Wrap(err, "read the cost budgets")
}

// Budgets are the most cost that may be running in a queue or a concurrency group. Their JSON is a stored format.
type Budgets struct {
	Queues map[string]int `json:"queues"`
	Groups map[string]int `json:"groups"`
}
