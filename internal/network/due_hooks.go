package network

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Hooks is where a site keeps its events and actions. A table is empty if its kind is not run.
type Hooks struct {
	DB                         *database.DB
	OptionsTable, ActionsTable string
	// UntilEvent returns how long it is until the first event that is to be fired, of a hook that counts.
	UntilEvent func(ctx context.Context, counts func(hook string) bool) (time.Duration, error)
}

// AddHooks has it look at the schedulers' tables, at the retries, and for what dead workers and runners have left.
func (q *WorkQuery) AddHooks(h Hooks) {
	if h.OptionsTable != "" {
		// The schedule starts with the time of its first event.
		q.hooks = append(q.hooks, `CRC32(option_value) FROM `+database.QuoteName(h.OptionsTable)+` WHERE option_name = 'cron' AND
			TRIM('"' FROM SUBSTRING_INDEX(SUBSTRING_INDEX(LEFT(option_value, 64), ';', 1), ':', -1)) + 0 <= UNIX_TIMESTAMP()`)
	}
	if table := database.QuoteName(h.ActionsTable); h.ActionsTable != "" {
		q.hooks = append(q.hooks, `(SELECT MAX(action_id) FROM `+table+`) FROM `+h.dueActions())
		for _, held := range []string{`status = 'pending' AND claim_id > 0`, `status = 'in-progress'`} {
			q.leftovers = append(q.leftovers, `action_id FROM `+table+` WHERE `+held+` AND last_attempt_gmt < UTC_TIMESTAMP() - INTERVAL 5 MINUTE`)
		}
	}
	if h.ofKinds() != "" {
		q.hooks = append(q.hooks, `id FROM `+h.dueRetries()+` ORDER BY due_at DESC`)
		q.orphans = append(q.orphans, `1 FROM `+h.DB.Table("worker_hook_claims")+` held WHERE `+h.ofKinds()+` AND NOT `+fleet.IsAlive(h.DB, "held.worker_id"))
	}
}

// ofKinds is the condition on the kinds that are run, and empty if none is.
func (h Hooks) ofKinds() string {
	var kinds []string
	if h.OptionsTable != "" {
		kinds = append(kinds, string(history.Event))
	}
	if h.ActionsTable != "" {
		kinds = append(kinds, string(history.Action))
	}
	if len(kinds) == 0 {
		return ""
	}
	return `kind IN ('` + strings.Join(kinds, `', '`) + `')`
}

func (h Hooks) dueActions() string {
	return database.QuoteName(h.ActionsTable) + ` WHERE status = 'pending' AND claim_id = 0 AND scheduled_date_gmt <= UTC_TIMESTAMP()`
}

func (h Hooks) dueRetries() string {
	return h.DB.Table("worker_runs") + ` FORCE INDEX (idx_outcome) WHERE outcome = 'waiting' AND due_at <= UTC_TIMESTAMP(3) AND claim = 0 AND ` + h.ofKinds()
}

// until returns zero if a due hook is worth a boot, and else when to look again. A flush boots for a stopped one too, to say what it waits for.
func (h Hooks) until(ctx context.Context, isFlush bool) (wait time.Duration, err error) {
	db := h.DB.Reserved()
	// Both kinds have the same rules and quotas.
	rules := admission.ForHooks(db, string(history.Action), slog.New(slog.DiscardHandler))
	if err := rules.BeginRound(ctx); err != nil {
		return 0, err
	}
	wait, isStopped := math.MaxInt64, map[string]bool{}
	mayRun := func(hook string) bool {
		if isFlush || isStopped[hook] || err != nil {
			return isFlush
		}
		var waits []admission.Wait
		waits, err = rules.Waits(ctx, rows.Need{Handler: hook, GroupLimit: 1}, nil)
		rule := rules.HookRules().For(hook)
		// Only a booted site lifts the hold for a file.
		if len(waits) == 0 || (!rule.Paused && rule.Broken.Path != "" && hooks.HoldIsOver(rule.Broken)) {
			return true
		}
		if isStopped[hook], wait = true, min(wait, blockedInterval); waits[0].For > 0 {
			wait = min(wait, waits[0].For)
		}
		return false
	}

	queries := []string{`SELECT DISTINCT hook FROM ` + h.dueRetries()}
	if h.ActionsTable != "" {
		// The whole backlog is read only if its first action is stopped.
		queries = append(queries, `SELECT hook FROM `+h.dueActions()+` LIMIT 1`, `SELECT DISTINCT CAST(hook AS BINARY) FROM `+h.dueActions())
	}
	for _, query := range queries {
		var due []string
		if err := db.Pool().SelectContext(ctx, &due, query); err != nil {
			return 0, database.Wrap(err, "look for due hooks")
		}
		if slices.ContainsFunc(due, mayRun) {
			return 0, err
		}
	}
	if h.OptionsTable == "" {
		return wait, err
	}
	untilEvent, eventErr := h.UntilEvent(ctx, mayRun)
	return min(wait, untilEvent), cmp.Or(err, eventErr)
}
