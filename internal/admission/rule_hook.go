package admission

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// ForHooks is New for events or for actions, whose needs come from [Admission.HookNeed]. It reads none of the tables that only jobs have.
func ForHooks(db *database.DB, kind string, log *slog.Logger) *Admission {
	a := New(db, log)
	a.rules, a.hooks, a.quotas.forHooks = []rule{lineLimit}, &hookbook{lock: "lines:" + kind}, true
	return a
}

// hookbook has the rules of hooks, as last read.
type hookbook struct {
	rules  HookRules
	readAt time.Time
	// lock is that under which lines are counted. It is not the gate, so that a scheduler's locked table holds up nothing else.
	lock string
}

func (b *hookbook) read(ctx context.Context, from database.Reader) error {
	rules, err := ReadHookRules(ctx, from)
	if err == nil {
		b.rules, b.readAt = rules, time.Now()
	}
	return err
}

// HookRules returns them as last read.
func (a *Admission) HookRules() HookRules {
	return a.hooks.rules
}

// A line is the events or actions that run in order, a few at a time. Its name is a stored format.
const (
	hookLine  = "hook:"
	groupLine = "group:"
)

// HookNeed has a hook as its Handler, and its line as its Group. The line of an event is its hook's, and that of
// an action is its group's, with the places that the site gives each group. An operator may widen a hook.
func (a *Admission) HookNeed(hook, group string, isAction bool, groupPlaces int) rows.Need {
	if places := a.hooks.rules.For(hook).Concurrent; places > 0 || !isAction {
		return rows.Need{Handler: hook, Group: hookLine + policy.ShortKey(hook), GroupLimit: max(places, 1)}
	}
	return rows.Need{Handler: hook, Group: groupLine + policy.ShortKey(group), GroupLimit: groupPlaces}
}

// hookStops returns what holds all events and actions of a hook.
func (a *Admission) hookStops(hook string) (waits []Wait) {
	rule := a.hooks.rules.For(hook)
	if rule.Paused {
		waits = append(waits, Wait{Reason: "pause", Describe: func() (string, string) {
			return "the pause of " + rule.Pattern, fmt.Sprintf("It is paused, until `queuety-worker hook resume '%s'`.", rule.Pattern)
		}})
	}
	if path := rule.Broken.Path; path != "" {
		waits = append(waits, Wait{Reason: "hold", Describe: func() (string, string) {
			return path + " to be mended", fmt.Sprintf("It is held, because %s does not parse.", path)
		}})
	}
	return waits
}

// lineLimit lets a claim be made while its line has a free place.
func lineLimit(a *Admission, need rows.Need) (*meter, bool, Wait) {
	type key string
	m, line := meterOf(a, key(need.Group), func() *lineLoad { return &lineLoad{load{name: need.Group}} })
	return m, line.Jobs+m.reserved.Jobs < need.GroupLimit, LineWait(need)
}

// LineWait is that for a place in the need's line.
func LineWait(need rows.Need) Wait {
	return Wait{Reason: "line", Describe: func() (string, string) {
		line := "the runs of its hook"
		if group, isGroup := strings.CutPrefix(need.Group, groupLine); isGroup && group == "" {
			line = "the actions without a group"
		} else if isGroup {
			line = "the actions of the group " + group
		}
		if need.GroupLimit == 0 {
			return "the site to allow a batch", "The site's action_scheduler_queue_runner_concurrent_batches is 0, so no group runs."
		}
		return "its place among " + line, fmt.Sprintf("It is in line among %s, which run %d at a time.", line, need.GroupLimit)
	}}
}

// FreeGroupPlaces is how many are free in the need's line, or zero if that is not a group's.
func (a *Admission) FreeGroupPlaces(need rows.Need) int {
	if m, _, _ := lineLimit(a, need); strings.HasPrefix(need.Group, groupLine) {
		return need.GroupLimit - m.running() - m.reserved.Jobs
	}
	return 0
}

// lineLoad is the counter of a line, in which each claim takes a place.
type lineLoad struct{ load }

func (l *lineLoad) read(ctx context.Context, from database.Reader) error {
	loads, err := readLineLoads(ctx, from, `WHERE line = ?`, l.name)
	l.Load = loads[l.name]
	return err
}

func (*lineLoad) readAll(ctx context.Context, a *Admission) {
	loads, err := readLineLoads(ctx, a.db, ``)
	for _, m := range a.meters {
		line := m.counter.(*lineLoad)
		line.Load = loads[line.name]
		a.noteRead(m, err)
	}
}

func readLineLoads(ctx context.Context, db database.Reader, where string, args ...any) (map[string]Load, error) {
	loads := map[string]Load{}
	err := db.Each(ctx, `SELECT line, COUNT(*) FROM `+db.Table("worker_hook_claims")+` `+where+` GROUP BY line`, args, func(row *sql.Rows) error {
		var line string
		var load Load
		err := row.Scan(&line, &load.Jobs)
		loads[line] = load
		return err
	})
	return loads, database.Wrap(err, "count the running events and actions")
}

// HookWaits makes a worker's decision for a hook, on today's counts and without claiming anything. BeginRound must have been called.
func (a *Admission) HookWaits(ctx context.Context, need rows.Need) ([]Wait, error) {
	for _, m := range a.Decide(need).meters {
		if err := m.read(ctx, a.db); err != nil {
			return nil, err
		}
	}
	return a.Waits(ctx, need, nil)
}
