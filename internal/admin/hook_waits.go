package admin

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

// HookWait is one thing that a hook's due runs wait for.
type HookWait struct {
	// Reason is admission's, or no_worker, turn or left_out.
	Reason admission.Reason
	// Subject is a phrase. It has no time in it, so that whoever shows it can spell For.
	Subject string
	For     time.Duration
}

// Kinds are both kinds of run.
var Kinds = []history.Kind{history.Event, history.Action}

// FlagOf returns the flag with which a worker runs a kind.
func FlagOf(kind history.Kind) string {
	if kind == history.Event {
		return "--cron"
	}
	return "--action-scheduler"
}

// Explain makes a worker's decision for each hook that has something due.
// isWatched reports a network's worker, which is among a site's only while it has that booted.
func (all *Hooks) Explain(ctx context.Context, db *database.DB, isWatched bool) error {
	live, err := fleet.Live(ctx, db)
	if err != nil {
		return err
	}
	for _, kind := range Kinds {
		gate := admission.ForHooks(db, string(kind), slog.New(slog.DiscardHandler))
		if all.hasTables {
			if err := gate.BeginRound(ctx); err != nil {
				return err
			}
		}
		groupPlaces, forWorker := findHookWorker(live, kind, isWatched)
		for _, h := range all.All {
			if h.Kind != kind {
				continue
			}
			var waits []admission.Wait
			if h.Due > 0 && all.hasTables {
				if waits, err = gate.HookWaits(ctx, gate.HookNeed(h.Name, h.Group, kind == history.Action, groupPlaces)); err != nil {
					return err
				}
			}
			h.explain(waits, forWorker)
		}
	}
	return nil
}

func (h *Hook) explain(waits []admission.Wait, forWorker HookWait) {
	if h.Due == 0 {
		if h.isLeftOut {
			h.Waits = []HookWait{{Reason: "left_out", Subject: "nothing: it only starts a runner, and a worker that does that work leaves it out"}}
		}
		return
	}
	for _, wait := range waits {
		if wait.Reason == "line" && forWorker.Reason != "turn" {
			continue // the line does not move, or is held by a dead worker
		}
		subject, _ := wait.Describe()
		h.Waits = append(h.Waits, HookWait{wait.Reason, subject, wait.For})
	}
	if forWorker.Reason != "turn" || len(h.Waits) == 0 {
		h.Waits = append(h.Waits, forWorker)
	}
}

// findHookWorker returns how many actions of a group may run, and what is left to wait for once admission allows a run.
func findHookWorker(live []fleet.Member, kind history.Kind, isWatched bool) (groupPlaces int, wait HookWait) {
	groupPlaces, wait = 1, HookWait{Reason: "no_worker", Subject: "a worker with " + FlagOf(kind)}
	if isWatched {
		wait.Subject = fmt.Sprintf("the network's worker to boot the site, if it has %s", FlagOf(kind))
	}
	for _, m := range live {
		if m.Abilities == nil {
			continue
		}
		switch ability, runs := m.Abilities.Hooks[string(kind)]; {
		case runs && m.Abilities.IsStopping:
			wait.Subject = fmt.Sprintf("another worker, since %s:%d is stopping", m.Host, m.PID)
		case runs && ability.Problem == "":
			return ability.GroupPlaces, HookWait{Reason: "turn", Subject: "its turn"}
		case runs:
			wait.Subject = fmt.Sprintf("a worker that can run it; %s:%d says: %s", m.Host, m.PID, ability.Problem)
		}
	}
	return groupPlaces, wait
}

// KindsOf returns those that a worker runs.
func KindsOf(m fleet.Member) []history.Kind {
	return slices.DeleteFunc(slices.Clone(Kinds), func(kind history.Kind) bool {
		if m.Abilities == nil {
			return true
		}
		_, runs := m.Abilities.Hooks[string(kind)]
		return !runs
	})
}

// WorksHooks reports whether a worker runs the site's events or actions, or has done so lately.
func WorksHooks(ctx context.Context, db *database.DB) (works bool, err error) {
	err = db.Pool().GetContext(ctx, &works, `SELECT EXISTS (SELECT 1 FROM `+db.Table("worker_runs")+`)`)
	if database.IsTableFault(err) {
		return false, nil
	} else if works || err != nil {
		return works, database.Wrap(err, "look for runs")
	}
	live, err := fleet.Live(ctx, db)
	return slices.ContainsFunc(live, func(m fleet.Member) bool { return len(KindsOf(m)) > 0 }), err
}
