package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

// PluginRunnerHook is the WP-Cron event in which the plugin works the queue default.
const PluginRunnerHook = "queuety_cron_process"

// Hook is the state of the events, or the actions, that fire one hook. Times are zero where there is none.
type Hook struct {
	// Name is a pattern, and Kind empty, for a rule that matches no hook.
	Name   string
	Kind   history.Kind
	Plugin string
	// Due includes retries. MoreDue reports that the count stopped.
	Due     int64
	MoreDue bool
	// Group is that of the oldest due action.
	Group               string
	OldestDueAt, NextAt time.Time
	Running             int64
	// Last is the run that ended last, without its texts.
	Last        *history.Run
	SucceededAt time.Time
	// Failures are those of the last day.
	Failures int64
	// Rules are those that match it, the strongest first.
	Rules  admission.HookRules
	Quotas []string
	// Waits are set by [Hooks.Explain].
	Waits []HookWait
	// isLeftOut reports a due event that only starts a runner. It stays due for as long as a worker does that runner's work.
	isLeftOut bool
}

// PausedBy returns the pattern of its pause, if it has one.
func (h *Hook) PausedBy() string {
	return h.Rules.For(h.Name).Pattern
}

// Wait is that of the oldest due run. It is unknown if there is none, or that has no time.
func (h *Hook) Wait(now time.Time) (_ time.Duration, isKnown bool) {
	return max(now.Sub(h.OldestDueAt), 0), h.OldestDueAt.Unix() > 0
}

// IsFailing reports that its last run has ended badly, within the last day.
func (h *Hook) IsFailing() bool {
	return h.Failures > 0 && h.Last != nil && h.Last.Outcome != history.Succeeded
}

// Hooks are all of a site's that are scheduled, have run or have a rule: those with most due first, then those that fail.
type Hooks struct {
	Now time.Time
	All []*Hook
	// Problem says why events are missing, if they are.
	Problem string

	rules admission.HookRules
	// lines are the claims of each kind.
	lines map[history.Kind]int
	// hasTables is false where no worker has been yet.
	hasTables bool
	byKey     map[hookKey]*Hook
}

type hookKey struct {
	name string
	kind history.Kind
}

func (all *Hooks) of(name string, kind history.Kind) *Hook {
	key := hookKey{name, kind}
	if all.byKey[key] == nil {
		all.byKey[key] = &Hook{Name: name, Kind: kind}
	}
	return all.byKey[key]
}

// addDue prefers a time that is known to one that is not.
func (h *Hook) addDue(count int64, since time.Time, group string) {
	if h.OldestDueAt.Unix() <= 0 || (since.Unix() > 0 && since.Before(h.OldestDueAt)) {
		h.OldestDueAt, h.Group = since, group
	}
	h.Due += count
}

func (h *Hook) addLater(at time.Time) {
	if h.NextAt.IsZero() || at.Before(h.NextAt) {
		h.NextAt = at
	}
}

// ReadHooks needs no PHP and creates no table. A table that is missing counts as empty.
func ReadHooks(ctx context.Context, db *database.DB) (*Hooks, error) {
	clock, err := ReadClock(ctx, db)
	if err != nil {
		return nil, err
	}
	all := &Hooks{Now: time.Unix(clock.Now, 0).UTC(), byKey: map[hookKey]*Hook{}}
	for _, read := range []func(context.Context, *database.DB) error{all.readEvents, all.readHistory, all.readActions, all.readRules} {
		if err := read(ctx, db); err != nil && !database.IsTableFault(err) {
			return nil, err
		}
	}
	all.All = slices.SortedFunc(maps.Values(all.byKey), func(a, b *Hook) int {
		return cmp.Or(cmp.Compare(b.Due, a.Due), cmp.Compare(b.Failures, a.Failures), cmp.Compare(b.Running, a.Running),
			strings.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return all, nil
}

func readSchedule(ctx context.Context, db *database.DB) ([]cron.Event, error) {
	return cron.ReadSchedule(ctx, db, db.Prefix()+"options")
}

func (all *Hooks) readEvents(ctx context.Context, db *database.DB) error {
	events, err := readSchedule(ctx, db)
	if errors.Is(err, cron.ErrUnreadable) {
		all.Problem = err.Error()
		return nil
	}
	for _, event := range events {
		switch h, at := all.of(event.Hook, history.Event), time.Unix(event.At, 0).UTC(); {
		case at.After(all.Now):
			h.addLater(at)
		case h.Name == PluginRunnerHook || h.Name == actions.RunnerHook:
			h.isLeftOut = true
		default:
			h.addDue(1, at, "")
		}
	}
	return err
}

func (all *Hooks) readRules(ctx context.Context, db *database.DB) error {
	rules, err := admission.ReadHookRules(ctx, db)
	if err != nil {
		return err
	}
	quotas, _, err := admission.QuotaRules(ctx, db)
	all.rules, all.hasTables = rules, err == nil
	for _, rule := range rules {
		if len(all.matching(rule.Pattern)) == 0 {
			all.of(rule.Pattern, "")
		}
	}
	for _, h := range all.byKey {
		matches := func(pattern string) bool { return admission.MatchesHook(pattern, h.Name) }
		h.Rules = slices.DeleteFunc(slices.Clone(rules), func(rule admission.HookRule) bool { return !matches(rule.Pattern) })
		for _, quota := range quotas {
			if slices.ContainsFunc(quota.Hooks, matches) {
				h.Quotas = append(h.Quotas, quota.Name)
			}
		}
	}
	return err
}

func (all *Hooks) matching(pattern string) (found []*Hook) {
	for _, h := range all.byKey {
		if h.Kind != "" && admission.MatchesHook(pattern, h.Name) {
			found = append(found, h)
		}
	}
	return found
}

// Owners asks a site's PHP which plugins the callbacks of hooks belong to. It leaves out what it cannot tell.
type Owners func(ctx context.Context, hooks []string) map[string]string

// NamePlugins names those of the hooks that have not run yet.
func (all *Hooks) NamePlugins(ctx context.Context, ask Owners) {
	var unknown []string
	for _, h := range all.All {
		if h.Plugin == "" && h.Kind != "" {
			unknown = append(unknown, h.Name)
		}
	}
	if len(unknown) > 0 {
		owners := ask(ctx, unknown)
		for _, h := range all.All {
			h.Plugin = cmp.Or(h.Plugin, owners[h.Name])
		}
	}
}

// Total sums up the hooks of a kind.
func (all *Hooks) Total(kind history.Kind) Hook {
	total := Hook{Kind: kind}
	for _, h := range all.All {
		if h.Kind != kind {
			continue
		}
		if h.Due > 0 {
			total.addDue(h.Due, h.OldestDueAt, "")
		}
		total.MoreDue, total.Running, total.Failures = total.MoreDue || h.MoreDue, total.Running+h.Running, total.Failures+h.Failures
	}
	total.Running = max(total.Running, int64(all.lines[kind])) // as in Fleet.HookSlots
	return total
}

// KnowsHook reports whether a pattern matches any event, action or run.
func KnowsHook(ctx context.Context, db *database.DB, pattern string) (known bool, err error) {
	condition, args := hookMatches(pattern)
	for _, table := range []string{db.Table("worker_runs"), actionsTable(db)} {
		err := db.Pool().GetContext(ctx, &known, `SELECT EXISTS (SELECT 1 FROM `+table+` WHERE `+condition+`)`, args...)
		if known || (err != nil && !database.IsTableFault(err)) {
			return known, database.Wrap(err, "look for the hook %s", pattern)
		}
	}
	events, err := readSchedule(ctx, db)
	if database.IsTableFault(err) || errors.Is(err, cron.ErrUnreadable) {
		return false, nil
	}
	return slices.ContainsFunc(events, func(event cron.Event) bool { return admission.MatchesHook(pattern, event.Hook) }), err
}

var likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// hookMatches is admission.MatchesHook in SQL. The first half can use an index, and the second minds letter case.
func hookMatches(pattern string) (condition string, args []any) {
	start, isOpen := strings.CutSuffix(pattern, "*")
	like := likeEscapes.Replace(start)
	if isOpen {
		like += "%"
	}
	return `hook LIKE ? ESCAPE '!' AND CAST(hook AS BINARY) LIKE ? ESCAPE '!'`, []any{like, like}
}
