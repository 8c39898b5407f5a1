package wpdb

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// QuotaRules returns the rules that the fleet shares, and the holds of whole quotas and handlers. Every claim asks, so it is one query.
func (r Reader) QuotaRules(ctx context.Context) (rules []rows.QuotaRule, holds map[rows.Meter]time.Duration, err error) {
	holds = map[rows.Meter]time.Duration{}
	query := `SELECT source, CAST(name AS BINARY), definition, 0 FROM ` + r.db.table("worker_quotas") + `
		UNION ALL SELECT '', meter, '', ` + heldFor + ` FROM ` + r.db.table("worker_quota_keys") + `
			WHERE meter < '#' AND held_until > UTC_TIMESTAMP(6)`
	err = r.each(ctx, query, nil, func(row *sql.Rows) error {
		var rule rows.QuotaRule
		var definition []byte
		var held time.Duration
		if err := row.Scan(&rule.Source, &rule.Name, &definition, &held); err != nil || rule.Source == "" {
			holds[rows.Meter(rule.Name)] = held
			return err
		}
		if err := json.Unmarshal(definition, &rule); err != nil {
			return fmt.Errorf("the row %s of %s is damaged: %w", rule.Name, r.db.tableName("worker_quotas"), err)
		}
		rules = append(rules, rule)
		return nil
	})
	return rules, holds, wrap(err, "read the quotas")
}

// SaveQuotaRule shares a rule with the fleet. One without quotas is removed.
func (s *Store) SaveQuotaRule(ctx context.Context, rule rows.QuotaRule) error {
	query, args := `DELETE FROM `+s.db.table("worker_quotas")+` WHERE source = ? AND name = ?`, []any{string(rule.Source), rule.Name}
	if len(rule.Quotas) > 0 {
		definition, _ := json.Marshal(rule) // strings and numbers always encode
		query, args = `REPLACE INTO `+s.db.table("worker_quotas")+` (source, name, definition) VALUES (?, ?, ?)`, append(args, string(definition))
	}
	_, err := s.db.pool.ExecContext(ctx, query, args...)
	return wrap(err, "store the quota of %s", rule.Name)
}
