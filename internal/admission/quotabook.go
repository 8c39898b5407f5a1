package admission

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// quotabook knows each handler's quotas, and the holds that are not those of one key.
type quotabook struct {
	db *database.DB
	// shared is the table as last read. declared is this worker's own code by handler, which overrules what others stored.
	shared   []QuotaRule
	declared map[string][]policy.Quota
	holds    map[rows.Bucket]*HoldState
	readAt   time.Time
	// forHooks has it asked about hooks, and not about handlers.
	forHooks bool

	// inForce is by folded handler name. Each change to it makes a new edition.
	inForce map[string][]*rows.Quota
	all     []*rows.Quota
	edition int
}

func (b *quotabook) of(handler string) []*rows.Quota {
	if b.forHooks {
		return slices.DeleteFunc(slices.Clone(b.all), func(q *rows.Quota) bool {
			return !slices.ContainsFunc(q.Hooks, func(pattern string) bool { return MatchesHook(pattern, handler) })
		})
	} else if len(b.inForce) == 0 {
		return nil
	}
	return b.inForce[rows.Fold(handler)]
}

func (b *quotabook) refresh(ctx context.Context) error {
	if time.Since(b.readAt) < rulesMaxAge {
		return nil
	}
	return b.read(ctx, b.db)
}

func (b *quotabook) read(ctx context.Context, from database.Reader) error {
	rules, holds, err := QuotaRules(ctx, from)
	if err != nil {
		return err
	}
	b.readAt, b.holds = time.Now(), holds
	if !reflect.DeepEqual(rules, b.shared) {
		b.shared = rules
		b.resolve()
	}
	return nil
}

// declare notes the quotas, or the lack of any, that this worker's code gives a handler, and reports whether the table says otherwise.
func (b *quotabook) declare(handler string, quotas []policy.Quota) (differs bool) {
	var stored []policy.Quota
	if i := slices.IndexFunc(b.shared, func(r QuotaRule) bool { return r.Source == rows.FromConfig && r.Name == handler }); i >= 0 {
		stored = b.shared[i].Quotas
	}
	before, known := b.declared[handler]
	if (known && !reflect.DeepEqual(before, quotas)) || (!known && len(quotas)+len(stored) > 0) {
		b.declared[handler] = quotas
		b.resolve()
	}
	return !reflect.DeepEqual(stored, quotas)
}

// resolve gives an operator's definition to its own handlers, and to those that declare a quota of that name.
func (b *quotabook) resolve() {
	byHandler, byName := map[string][]policy.Quota{}, map[string]*rows.Quota{}
	var all []*rows.Quota
	for _, rule := range b.shared {
		if rule.Source == rows.FromConfig {
			byHandler[rule.Name] = rule.Quotas
		} else if len(rule.Quotas) > 0 {
			byName[rule.Name] = &rows.Quota{Quota: rule.Quotas[0], Source: rule.Source, Handlers: slices.Clone(rule.Handlers), Hooks: rule.Hooks}
			all = append(all, byName[rule.Name])
		}
	}
	maps.Copy(byHandler, b.declared)
	for _, handler := range slices.Sorted(maps.Keys(byHandler)) {
		for _, declared := range byHandler[handler] {
			i := slices.IndexFunc(all, func(q *rows.Quota) bool { return q == byName[declared.Name] || reflect.DeepEqual(q.Quota, declared) })
			if i < 0 {
				i, all = len(all), append(all, &rows.Quota{Quota: declared, Source: rows.FromConfig})
			}
			if !slices.Contains(all[i].Handlers, handler) {
				all[i].Handlers = append(all[i].Handlers, handler)
			}
		}
	}
	// Those without keys come first: a job waits for the first that is full, and one wait for all keys is cheaper to watch.
	slices.SortStableFunc(all, func(a, b *rows.Quota) int {
		return cmp.Or(strings.Compare(a.Per, b.Per), strings.Compare(a.Name, b.Name))
	})

	keep := map[string]time.Duration{}
	for _, q := range all {
		for _, w := range q.Windows {
			keep[q.Name] = max(keep[q.Name], w.Length)
		}
	}
	for _, q := range all {
		q.Keep = keep[q.Name]
	}
	if reflect.DeepEqual(all, b.all) {
		return
	}
	b.all, b.inForce, b.edition = all, map[string][]*rows.Quota{}, b.edition+1
	for _, q := range all {
		for _, handler := range q.Handlers {
			if !slices.ContainsFunc(b.of(handler), func(other *rows.Quota) bool { return other.Name == q.Name }) {
				b.inForce[rows.Fold(handler)] = append(b.of(handler), q)
			}
		}
	}
}

// DeclareQuotas notes the quotas, or the lack of any, that this worker's code gives a handler, and shares them with the fleet.
func (a *Admission) DeclareQuotas(ctx context.Context, handler string, quotas []policy.Quota) error {
	if !a.quotas.declare(handler, quotas) {
		return nil
	}
	return SaveQuotaRule(ctx, a.db, QuotaRule{Source: rows.FromConfig, Name: handler, Quotas: quotas})
}

// QuotaEdition changes with the definitions. Charges that were worked out before are then void.
func (a *Admission) QuotaEdition() int {
	return a.quotas.edition
}

// QuotasOf reports whether a handler is under a quota, and whether its jobs' charges then depend on their payloads.
func (a *Admission) QuotasOf(handler string) (applies, byPayload bool) {
	quotas := a.quotas.of(handler)
	return len(quotas) > 0, slices.ContainsFunc(quotas, func(q *rows.Quota) bool { return q.Per != "" || q.Units != "" })
}

// Charges returns what a job with this JSON payload takes from its handler's quotas, or why it can never run.
func (a *Admission) Charges(handler string, payload []byte) (charges []rows.Charge, err error) {
	for _, q := range a.quotas.of(handler) {
		key, units, err := q.Measure(payload)
		if err != nil {
			return nil, err
		}
		if q.Malformed == "" {
			charges = append(charges, rows.Charge{Quota: q, Bucket: KeyBucket(q.Name, key), Units: units})
		}
	}
	return charges, nil
}

// QuotaRule puts handlers under quotas. An operator's is named after its one quota, and that of a config() after its one handler.
type QuotaRule struct {
	Source   rows.Source    `json:"-"`
	Name     string         `json:"-"`
	Quotas   []policy.Quota `json:"quotas"`
	Handlers []string       `json:"handlers"`
	// Hooks are patterns. A quota that has any takes no key and no units from a payload.
	Hooks []string `json:"hooks,omitempty"`
}

// QuotaRules returns the rules that the fleet shares, and the holds of whole quotas and handlers. Every claim asks, so it is one query.
func QuotaRules(ctx context.Context, db database.Reader) (rules []QuotaRule, holds map[rows.Bucket]*HoldState, err error) {
	holds = map[rows.Bucket]*HoldState{}
	query := `SELECT source, CAST(name AS BINARY), CAST(definition AS BINARY), 0 FROM ` + db.Table("worker_quotas") + `
		UNION ALL SELECT '', meter, ` + holdState + `, ` + heldFor + ` FROM ` + db.Table("worker_quota_keys") + `
			WHERE meter < '#' AND ` + isHeld
	err = db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var rule QuotaRule
		var definition []byte
		var held time.Duration
		if err := row.Scan(&rule.Source, &rule.Name, &definition, &held); err != nil || rule.Source == "" {
			holds[rows.Bucket(rule.Name)] = readHold(rows.Bucket(rule.Name), held, definition)
			return err
		}
		if err := json.Unmarshal(definition, &rule); err != nil {
			return fmt.Errorf("the row %s of %s is damaged: %w", rule.Name, db.TableName("worker_quotas"), err)
		}
		rules = append(rules, rule)
		return nil
	})
	return rules, holds, database.Wrap(err, "read the quotas")
}

// SaveQuotaRule shares a rule with the fleet. One without quotas is removed.
func SaveQuotaRule(ctx context.Context, db *database.DB, rule QuotaRule) error {
	query, args := `DELETE FROM `+db.Table("worker_quotas")+` WHERE source = ? AND name = ?`, []any{string(rule.Source), rule.Name}
	if len(rule.Quotas) > 0 {
		definition, _ := json.Marshal(rule) // strings and numbers always encode
		query, args = `REPLACE INTO `+db.Table("worker_quotas")+` (source, name, definition) VALUES (?, ?, ?)`, append(args, string(definition))
	}
	_, err := db.Pool().ExecContext(ctx, query, args...)
	return database.Wrap(err, "store the quota of %s", rule.Name)
}
