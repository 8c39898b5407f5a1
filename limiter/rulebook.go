package limiter

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

type ruleKey struct {
	handler string
	source  rows.Source
}

type heldRule struct {
	limit     policy.Limit
	expiresAt time.Time // zero for never
	// savedAt is when this worker last stored what it declares.
	savedAt time.Time
}

// rulebook knows each handler's limit. The fleet shares its rules through a table.
type rulebook struct {
	store *wpdb.Store
	// shared is the table as last read, with what we have written since.
	shared map[ruleKey]heldRule
	// declared is what this worker's own code says. During a deploy it overrules what other workers stored.
	declared map[ruleKey]heldRule
	readAt   time.Time
	// inForce is the winning rule of each handler, by folded name.
	inForce map[string]rows.Rule
}

func newRulebook(store *wpdb.Store) *rulebook {
	return &rulebook{store: store, shared: map[ruleKey]heldRule{}, declared: map[ruleKey]heldRule{}}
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
	return b.read(ctx, b.store.Reader)
}

func (b *rulebook) read(ctx context.Context, from wpdb.Reader) error {
	rules, err := from.Rules(ctx)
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
	held := heldRule{limit: rule.Limit}
	if rule.Lifetime > 0 {
		held.expiresAt = time.Now().Add(rule.Lifetime)
	}
	b.shared[ruleKey{rule.Handler, rule.Source}] = held
}

func (b *rulebook) save(ctx context.Context, rule rows.Rule) error {
	if err := b.store.SaveRule(ctx, rule); err != nil {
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
	held := heldRule{limit: limit, savedAt: before.savedAt}
	// During a deploy, old and new workers keep storing their own versions. Those that remain have the last word.
	if stored != limit && (changed || time.Since(before.savedAt) > rulesMaxAge) && (limit.Malformed == "" || !stored.IsZero()) {
		if err := b.save(ctx, rows.Rule{Handler: handler, Source: source, Limit: limit}); err != nil {
			return err
		}
		held.savedAt = time.Now()
	}
	if b.declared[key] = held; changed {
		b.resolve()
	}
	return nil
}

// declareAll withdraws the limits of the boot that are not among those given.
func (b *rulebook) declareAll(ctx context.Context, source rows.Source, limits map[string]policy.Limit) error {
	handlers := slices.Collect(maps.Keys(limits))
	for _, rules := range []map[ruleKey]heldRule{b.shared, b.declared} {
		for key := range rules {
			if source == rows.FromBoot && key.source == source {
				handlers = append(handlers, key.handler)
			}
		}
	}
	for _, handler := range handlers {
		if err := b.declare(ctx, handler, source, limits[handler]); err != nil {
			return err
		}
	}
	return nil
}

// carry notes the limit that one job brought with it. It then holds for all the handler's jobs until none
// has brought it for a while: at least a window, so that it outlasts the wait of the next job.
func (b *rulebook) carry(ctx context.Context, handler string, source rows.Source, limit policy.Limit) error {
	least := limit.Span() + 5*time.Second
	if held := b.shared[ruleKey{handler, source}]; held.limit == limit && time.Until(held.expiresAt) > least {
		return nil
	}
	// The margin saves a write for every job.
	return b.save(ctx, rows.Rule{Handler: handler, Source: source, Limit: limit, Lifetime: least + 5*time.Second})
}

func (b *rulebook) resolve() {
	b.inForce = map[string]rows.Rule{}
	consider := func(key ruleKey, held heldRule) {
		if held.limit.IsZero() || (!held.expiresAt.IsZero() && time.Now().After(held.expiresAt)) {
			return
		}
		rule := rows.Rule{Handler: key.handler, Source: key.source, Limit: held.limit}
		if rival, found := b.inForce[rows.Fold(key.handler)]; !found || beats(rule, rival) {
			b.inForce[rows.Fold(key.handler)] = rule
		}
	}
	for key, held := range b.shared {
		if _, overruled := b.declared[key]; !overruled {
			consider(key, held)
		}
	}
	for key, held := range b.declared {
		consider(key, held)
	}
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
