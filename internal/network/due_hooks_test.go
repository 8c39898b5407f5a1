package network

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// TestWhichHooksBootAnIdleSite has a site with none of Queuety's tables.
func TestWhichHooksBootAnIdleSite(t *testing.T) {
	t.Parallel()
	env, tables := newTables(t, "utf8mb4_unicode_ci", "utf8mb4_unicode_ci")
	ctx, db := t.Context(), tables.Base.ForSite("wp_2_", nil)
	require.NoError(t, schema.Migrate(ctx, db, schema.OfHooks))
	env.Exec(`CREATE TABLE wp_2_actions (action_id INT AUTO_INCREMENT PRIMARY KEY, hook VARCHAR(191), status VARCHAR(20) DEFAULT 'pending',
		claim_id INT DEFAULT 0, scheduled_date_gmt DATETIME DEFAULT '2020-01-01', last_attempt_gmt DATETIME DEFAULT '2020-01-01')`)

	rule := func(pattern string, rule admission.HookRule) {
		rule.Pattern = pattern
		require.NoError(t, admission.ChangeHookRule(ctx, db, pattern, func(stored *admission.HookRule) { *stored = rule }))
	}
	file := harness.WriteFile(t, filepath.Join(t.TempDir(), "broken.php"), "<?php (")
	rule("feed_*", admission.HookRule{Paused: true})
	rule("broken", admission.HookRule{Broken: admission.BrokenFile{Path: file, Size: 7, At: time.Now().Add(time.Minute)}})
	rule("mended", admission.HookRule{Broken: admission.BrokenFile{Path: file, Size: 6, At: time.Now().Add(time.Minute)}})
	require.NoError(t, admission.Hold(ctx, db, admission.HookBucket("held"), time.Hour))

	actions := func(hooks ...string) func() {
		return func() {
			for _, hook := range hooks {
				env.Exec(`INSERT INTO wp_2_actions (hook) VALUES (?)`, hook)
			}
		}
	}
	event := func(hook string) func() {
		return func() {
			env.Exec(`UPDATE wp_2_options SET option_value = CONCAT('a:2:{i:5;a:1:{s:', LENGTH(?), ':"', ?, '";a:1:{s:1:"k";',
				'a:2:{s:8:"schedule";b:0;s:4:"args";a:0:{}}}}s:7:"version";i:2;}') WHERE option_name = 'cron'`, hook, hook)
		}
	}
	retry := func(kind history.Kind, hook string, in time.Duration) func() {
		return func() {
			next := (&history.Run{Kind: kind, Hook: hook}).Retry(time.Now().Add(in))
			require.NoError(t, db.Transact(ctx, func(tx *database.Tx) error { return history.Write(ctx, tx, []history.Run{*next}) }))
		}
	}
	claim := func(kind history.Kind) func() {
		return func() {
			env.Exec(`INSERT INTO wp_2_queuety_worker_hook_claims VALUES (1, 7, ?, 'line', '')`, string(kind))
		}
	}
	sql := func(statement string) func() { return func() { env.Exec(statement) } }

	for name, c := range map[string]struct {
		prepare                  func()
		boots, isFlush, noEvents bool
	}{
		"nothing":                         {prepare: func() {}},
		"an action":                       {prepare: actions("webhook"), boots: true},
		"a later action":                  {prepare: sql(`INSERT INTO wp_2_actions (hook, scheduled_date_gmt) VALUES ('webhook', '2200-01-01')`)},
		"stopped actions":                 {prepare: actions("feed_a", "feed_b", "held", "broken")},
		"stopped actions, in a flush":     {prepare: actions("feed_a"), isFlush: true, boots: true},
		"an action behind stopped ones":   {prepare: actions("feed_a", "held", "FEED_A"), boots: true},
		"an action whose file is mended":  {prepare: actions("mended"), boots: true},
		"a dead runner's action":          {prepare: sql(`INSERT INTO wp_2_actions (hook, status, claim_id) VALUES ('webhook', 'in-progress', 9)`), boots: true},
		"an event":                        {prepare: event("backup"), boots: true},
		"a paused event":                  {prepare: event("feed_a")},
		"a retry":                         {prepare: retry(history.Event, "backup", -time.Minute), boots: true},
		"a later retry":                   {prepare: retry(history.Action, "webhook", time.Hour)},
		"a held retry":                    {prepare: retry(history.Action, "held", -time.Minute)},
		"a retry of a kind that is off":   {prepare: retry(history.Event, "backup", -time.Minute), noEvents: true},
		"a dead worker's claim":           {prepare: claim(history.Action), boots: true},
		"its claim of a kind that is off": {prepare: claim(history.Event), noEvents: true},
	} {
		for _, table := range []string{"actions", "queuety_worker_runs", "queuety_worker_hook_claims"} {
			env.Exec(`DELETE FROM wp_2_` + table)
		}
		env.Exec(`UPDATE wp_2_options SET option_value = 'a:1:{s:7:"version";i:2;}' WHERE option_name = 'cron'`)
		c.prepare()

		known := &Known{Hooks: Hooks{DB: db, OptionsTable: "wp_2_options", ActionsTable: "wp_2_actions"}}
		known.Hooks.UntilEvent = func(ctx context.Context, counts func(string) bool) (time.Duration, error) {
			return cron.UntilNext(ctx, db, "wp_2_options", counts)
		}
		if c.noEvents {
			known.Hooks.OptionsTable = ""
		}
		known.WorkQuery.AddHooks(known.Hooks)
		hasBooted := false
		n := New(Config{
			DB: tables, Flush: c.isFlush, InMaintenance: func() bool { return false }, Log: slog.New(slog.DiscardHandler),
			Boot: func(context.Context, ListedSite, *site.Info) (*Booted, error) {
				hasBooted = true
				return nil, context.Canceled
			},
		})
		n.claiming, n.sites[2] = ctx, &member{known: known, settingsDueAt: time.Now().Add(time.Hour)}

		require.NoError(t, n.look(ctx, true), name)
		n.background.Wait()

		assert.Equal(t, c.boots, hasBooted, name)
		if !c.boots {
			assert.NoError(t, n.sites[2].err, name)
		}
	}
}
