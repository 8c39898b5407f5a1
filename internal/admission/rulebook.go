package admission

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

type ruleKey struct {
	handler string
	source  rows.Source
}

type knownRule struct {
	limit     policy.Limit
	expiresAt time.Time // zero for never
	// savedAt is when this worker last stored what it declares.
	savedAt time.Time
}

// rulebook knows each handler's limit. The fleet shares its rules through a table.
type rulebook struct {
	db *database.DB
	// shared is the table as last read, with what we have written since.
	shared map[ruleKey]knownRule
	// declared is what this worker's own code says. During a deploy it overrules what other workers stored.
	declared map[ruleKey]knownRule
	readAt   time.Time
	// inForce is the winning rule of each handler, by folded name.
	inForce map[string]rows.Rule
	// malformed are those among them that the table cannot hold.
	malformed atomic.Pointer[[]fleet.MalformedLimit]
}

func newRulebook(db *database.DB) *rulebook {
	return &rulebook{db: db, shared: map[ruleKey]knownRule{}, declared: map[ruleKey]knownRule{}}
}

func (b *rulebook) ruleFor(handler string) (rows.Rule, bool) {
	if len(b.inForce) == 0 {
		return rows.Rule{}, false
	}
	rule, found := b.inForce[rows.Fold(handler)]
	return rule, found
}

func (b *rulebook) refresh(ctx context.Context) error {
	if time.Since(b.readAt) < rulesMaxAge {
		return nil
	}
	return b.read(ctx, b.db)
}

func (b *rulebook) read(ctx context.Context, from database.Reader) error {
	rules, err := Rules(ctx, from)
	if err != nil {
		return err
	}
	b.readAt = time.Now()
	clear(b.shared)
	for _, rule := range rules {
		b.remember(rule)
	}
	b.resolve()
	return nil
}

func (b *rulebook) remember(rule rows.Rule) {
	entry := knownRule{limit: rule.Limit}
	if rule.Lifetime > 0 {
		entry.expiresAt = time.Now().Add(rule.Lifetime)
	}
	b.shared[ruleKey{rule.Handler, rule.Source}] = entry
}

func (b *rulebook) save(ctx context.Context, rule rows.Rule) error {
	if err := saveRule(ctx, b.db, rule); err != nil {
		return err
	}
	b.remember(rule)
	b.resolve()
	return nil
}

// declare notes the limit, or the lack of one, that this worker's code gives a handler.
func (b *rulebook) declare(ctx context.Context, handler string, source rows.Source, limit policy.Limit) error {
	key := ruleKey{handler, source}
	before, known := b.declared[key]
	stored := b.shared[key].limit
	if limit.IsZero() && stored.IsZero() && !known {
		return nil // the usual case, which must not grow the map
	}
	changed := !known || before.limit != limit
	entry := knownRule{limit: limit, savedAt: before.savedAt}
	// During a deploy, old and new workers keep storing their own versions. Those that remain have the last word.
	if stored != limit && (changed || time.Since(before.savedAt) > rulesMaxAge) && (limit.Malformed == "" || !stored.IsZero()) {
		if err := b.save(ctx, rows.Rule{Handler: handler, Source: source, Limit: limit}); err != nil {
			return err
		}
		entry.savedAt = time.Now()
	}
	if b.declared[key] = entry; changed {
		b.resolve()
	}
	return nil
}

// Declare notes the limits, or the absence of one, that this worker's code gives the named handlers.
// Those of the boot are its whole set, so any other is withdrawn.
func (a *Admission) Declare(ctx context.Context, source rows.Source, limits map[string]policy.Limit) error {
	handlers := slices.Collect(maps.Keys(limits))
	for _, rules := range []map[ruleKey]knownRule{a.limits.shared, a.limits.declared} {
		for key := range rules {
			if source == rows.FromBoot && key.source == source {
				handlers = append(handlers, key.handler)
			}
		}
	}
	for _, handler := range handlers {
		if err := a.limits.declare(ctx, handler, source, limits[handler]); err != nil {
			return err
		}
	}
	return nil
}

// Carry notes the limit in a job's payload or middleware. It then holds for all the handler's jobs until none
// has brought it for a while: at least a window, so that it outlasts the wait of the next job.
func (a *Admission) Carry(ctx context.Context, handler string, source rows.Source, limit policy.Limit) error {
	least := limit.Span() + 5*time.Second
	if entry := a.limits.shared[ruleKey{handler, source}]; entry.limit == limit && time.Until(entry.expiresAt) > least {
		return nil
	}
	// The margin saves a write for every job.
	return a.limits.save(ctx, rows.Rule{Handler: handler, Source: source, Limit: limit, Lifetime: least + 5*time.Second})
}

func (b *rulebook) resolve() {
	b.inForce = map[string]rows.Rule{}
	consider := func(key ruleKey, entry knownRule) {
		if entry.limit.IsZero() || (!entry.expiresAt.IsZero() && time.Now().After(entry.expiresAt)) {
			return
		}
		rule := rows.Rule{Handler: key.handler, Source: key.source, Limit: entry.limit}
		if rival, found := b.inForce[rows.Fold(key.handler)]; !found || beats(rule, rival) {
			b.inForce[rows.Fold(key.handler)] = rule
		}
	}
	for key, entry := range b.shared {
		if _, overruled := b.declared[key]; !overruled {
			consider(key, entry)
		}
	}
	for key, entry := range b.declared {
		consider(key, entry)
	}
	var malformed []fleet.MalformedLimit
	for _, rule := range b.inForce {
		if rule.Limit.Malformed != "" {
			malformed = append(malformed, fleet.MalformedLimit{Handler: rule.Handler, Source: rule.Source, Text: rule.Limit.Malformed})
		}
	}
	slices.SortFunc(malformed, func(a, b fleet.MalformedLimit) int { return cmp.Compare(a.Handler, b.Handler) })
	b.malformed.Store(&malformed)
}

// MalformedLimits are those that this worker obeys. It may be called from any goroutine.
func (a *Admission) MalformedLimits() []fleet.MalformedLimit {
	return *cmp.Or(a.limits.malformed.Load(), new([]fleet.MalformedLimit))
}

// beats orders rules by source. Among spellings of one name from one source, the slowest rate wins.
func beats(a, b rows.Rule) bool {
	if a.Source != b.Source {
		return slices.Index(rows.Precedence, a.Source) < slices.Index(rows.Precedence, b.Source)
	}
	rateA, rateB := float64(a.Limit.Max)*b.Limit.Window.Seconds(), float64(b.Limit.Max)*a.Limit.Window.Seconds()
	if rateA != rateB {
		return rateA < rateB
	}
	return a.Limit.Max < b.Limit.Max
}

// Rules returns the rate limits that the fleet shares.
func Rules(ctx context.Context, db database.Reader) ([]rows.Rule, error) {
	var rules []rows.Rule
	query := `SELECT handler, source, max_runs, window_ms, IFNULL(TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(3), expires_at), 0),
			IFNULL(further_windows, '')
		FROM ` + db.Table("worker_limits") + ` WHERE expires_at IS NULL OR expires_at > UTC_TIMESTAMP(3)`
	err := db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var rule rows.Rule
		var runs, windowMillis, lifetimeMicros int64
		var further string
		err := row.Scan(&rule.Handler, &rule.Source, &runs, &windowMillis, &lifetimeMicros, &further)
		rule.Limit = policy.NewLimit(runs, time.Duration(min(windowMillis, 1<<42))*time.Millisecond)
		rule.Limit.Further, rule.Lifetime = further, time.Duration(lifetimeMicros)*time.Microsecond
		rules = append(rules, rule)
		return err
	})
	return rules, database.Wrap(err, "read the rate limits")
}

// RulesGiven returns when each stored rule was last given, by its handler and source, as far as that is known.
func RulesGiven(ctx context.Context, db *database.DB) (map[rows.Rule]*time.Time, error) {
	given := map[rows.Rule]*time.Time{}
	err := db.Each(ctx, `SELECT handler, source, given_at FROM `+db.Table("worker_limits"), nil, func(row *sql.Rows) error {
		var rule rows.Rule
		var at *time.Time
		err := row.Scan(&rule.Handler, &rule.Source, &at)
		given[rule] = at
		return err
	})
	return given, database.Wrap(err, "read the dates of the rate limits")
}

// saveRule shares a rule with the fleet. A rule without a usable limit is removed.
func saveRule(ctx context.Context, db *database.DB, rule rows.Rule) error {
	query, args := `DELETE FROM `+db.Table("worker_limits")+` WHERE handler = ? AND source = ?`, []any{rule.Handler, string(rule.Source)}
	if rule.Limit.Max > 0 {
		query = `REPLACE INTO ` + db.Table("worker_limits") + ` (handler, source, max_runs, window_ms, further_windows, expires_at)
			VALUES (?, ?, ?, ?, NULLIF(?, ''), UTC_TIMESTAMP(3) + INTERVAL ? MICROSECOND)`
		args = append(args, rule.Limit.Max, rule.Limit.Window.Milliseconds(), rule.Limit.Further, database.OrNull(rule.Lifetime.Microseconds()))
	}
	_, err := db.Pool().ExecContext(ctx, query, args...)
	return database.Wrap(err, "store the rate limit of %s", rule.Handler)
}
