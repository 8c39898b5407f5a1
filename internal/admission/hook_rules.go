package admission

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// HookRule is what has been said of the events and actions of a hook. A zero field says nothing. Its JSON is a stored format.
type HookRule struct {
	// Pattern is a hook's name, or the start of names followed by *.
	Pattern string `json:"-"`
	Paused  bool   `json:"paused,omitempty"`
	// Concurrent takes each hook out of its group's line, and lets that many of it run at once.
	Concurrent int           `json:"concurrent,omitempty"`
	Attempts   int           `json:"attempts,omitempty"`
	Backoff    time.Duration `json:"backoff,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	// Broken is set by a worker, and the rest by an operator.
	Broken BrokenFile `json:"broken,omitzero"`
}

// BrokenFile is one that did not parse when a hook loaded it. It holds the hook until it changes.
type BrokenFile struct {
	Path string    `json:"path"`
	Size int64     `json:"size"`
	At   time.Time `json:"at"`
}

// MatchesHook reports whether a pattern takes in a hook.
func MatchesHook(pattern, hook string) bool {
	start, isOpen := strings.CutSuffix(pattern, "*")
	return pattern == hook || (isOpen && strings.HasPrefix(hook, start))
}

// HookRules are in the order of their strength: names, and then patterns from the longest.
type HookRules []HookRule

// For merges the rules that match a hook. Its Pattern is that of the strongest pause, if there is one.
func (all HookRules) For(hook string) (merged HookRule) {
	for _, r := range all {
		if !MatchesHook(r.Pattern, hook) {
			continue
		}
		if r.Paused && !merged.Paused {
			merged.Paused, merged.Pattern = true, r.Pattern
		}
		merged.Concurrent, merged.Attempts = cmp.Or(merged.Concurrent, r.Concurrent), cmp.Or(merged.Attempts, r.Attempts)
		merged.Backoff, merged.Timeout = cmp.Or(merged.Backoff, r.Backoff), cmp.Or(merged.Timeout, r.Timeout)
		merged.Broken = cmp.Or(merged.Broken, r.Broken)
	}
	return merged
}

// ReadHookRules returns those that the fleet shares.
func ReadHookRules(ctx context.Context, db database.Reader) (HookRules, error) {
	rules, err := readHookRules(ctx, db, ``)
	strength := func(r HookRule) int {
		if strings.HasSuffix(r.Pattern, "*") {
			return len(r.Pattern)
		}
		return database.TextBytes
	}
	slices.SortStableFunc(rules, func(a, b HookRule) int { return strength(b) - strength(a) })
	return rules, err
}

// AnyHookIsRuled is the SQL condition that a hook has a rule or a quota, which no other runner would obey.
func AnyHookIsRuled(db *database.DB) string {
	return `(EXISTS (SELECT 1 FROM ` + db.Table("worker_hook_rules") + `)
		OR EXISTS (SELECT 1 FROM ` + db.Table("worker_quotas") + ` WHERE definition LIKE '%"hooks":[%'))`
}

func readHookRules(ctx context.Context, db database.Reader, where string, args ...any) (rules HookRules, err error) {
	err = db.Each(ctx, `SELECT pattern, definition FROM `+db.Table("worker_hook_rules")+where, args, func(row *sql.Rows) error {
		var rule HookRule
		var definition []byte
		if err := row.Scan(&rule.Pattern, &definition); err != nil {
			return err
		}
		if err := json.Unmarshal(definition, &rule); err != nil {
			return fmt.Errorf("the row %s of %s is damaged: %w", rule.Pattern, db.TableName("worker_hook_rules"), err)
		}
		rules = append(rules, rule)
		return nil
	})
	return rules, database.Wrap(err, "read the rules of hooks")
}

// ChangeHookRule changes the rule of exactly that pattern. One that is left with nothing to say is removed.
func ChangeHookRule(ctx context.Context, db *database.DB, pattern string, change func(*HookRule)) error {
	table := db.Table("worker_hook_rules")
	return database.Wrap(db.Transact(ctx, func(tx *database.Tx) error {
		// This locks the row, whether or not it was there.
		if _, err := tx.ExecContext(ctx, `INSERT INTO `+table+` (pattern, definition) VALUES (?, '{}')
			ON DUPLICATE KEY UPDATE pattern = pattern`, pattern); err != nil {
			return err
		}
		rules, err := readHookRules(ctx, tx, ` WHERE pattern = ?`, pattern)
		if err != nil {
			return err
		}
		if change(&rules[0]); rules[0] == (HookRule{Pattern: pattern}) {
			_, err = tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE pattern = ?`, pattern)
			return err
		}
		definition, _ := json.Marshal(rules[0]) // strings and numbers always encode
		_, err = tx.ExecContext(ctx, `UPDATE `+table+` SET definition = ? WHERE pattern = ?`, string(definition), pattern)
		return err
	}), "store the rule of %s", pattern)
}
