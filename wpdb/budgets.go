package wpdb

import (
	"context"
	"encoding/json"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// ShareBudgets stores the site's cost budgets, for the workers that have no PHP to read them with.
func (s *Store) ShareBudgets(ctx context.Context, budgets rows.Budgets) error {
	encoded, err := json.Marshal(budgets)
	if err == nil {
		_, err = s.db.pool.ExecContext(ctx, `INSERT INTO `+s.db.table("worker_state")+` (name, value) VALUES ('budgets', ?)
			ON DUPLICATE KEY UPDATE value = ?`, string(encoded), string(encoded))
	}
	return wrap(err, "store the cost budgets")
}

// SharedBudgets returns what ShareBudgets last stored.
func (s *Store) SharedBudgets(ctx context.Context) (budgets rows.Budgets, err error) {
	var encoded []byte
	err = s.db.pool.GetContext(ctx, &encoded, `SELECT IFNULL(MAX(value), '{}') FROM `+s.db.table("worker_state")+` WHERE name = 'budgets'`)
	if err == nil {
		err = json.Unmarshal(encoded, &budgets)
	}
	return budgets, wrap(err, "read the cost budgets")
}
