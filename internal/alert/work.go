package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

const (
	// mostEntries bounds the queues, holds and causes that a site's ledger has of each.
	mostEntries = 100
	// commitTime is how long a failure's row is given to be committed, since each second is counted once.
	commitTime = 5 * time.Second
	// quietAfters is how many times After a cause must stay away to be over.
	quietAfters = 6
)

func (w *Watcher) lookAtWork(ctx context.Context, s Site) error {
	l, err := readLedger(ctx, s.DB, w.ledgerName("work"))
	if err != nil {
		return err
	}
	if isTaken, err := l.take(ctx, w.id, lookTimeout); !isTaken {
		return err
	}
	err = w.postWork(ctx, l, s)
	if delete(w.quietAt, s.Address); len(l.Entries) == 0 {
		w.quietAt[s.Address] = time.Now()
	}
	return cmp.Or(l.release(ctx), err)
}

func (w *Watcher) postWork(ctx context.Context, l *ledger, s Site) error {
	hooks, err := admin.ReadHooks(ctx, s.DB)
	if err == nil {
		err = cmp.Or(w.noteWaitingJobs(ctx, l, s), w.noteWaitingHooks(ctx, l, s, hooks), noteOutages(ctx, l), w.noteFailures(ctx, l))
	}
	if err != nil {
		return err // what could not be read is not over
	}
	unseen := func(e *entry) time.Duration { return l.now.Sub(e.LastSeen) }
	hasLeft := func(e *entry) bool { return unseen(e) > w.patience() }
	// At one look a limit may just have a free place, or a queue just have been resumed.
	l.drop(l.pick(Waiting, func(e *entry) bool { return !e.IsPosted && unseen(e) > 0 }))
	hasLasted := func(e *entry) bool { return l.now.Sub(e.FirstSeen) >= w.patience() }
	isDigestDue := func(*entry) bool { return l.now.Sub(l.DigestAt) >= w.After }
	hasStopped := func(e *entry) bool {
		failsStill := func(h *admin.Hook) bool { return e.Type == "hook" && h.Name == e.Name && h.IsFailing() }
		return unseen(e) > quietAfters*w.After && !slices.ContainsFunc(hooks.All, failsStill)
	}
	if err := w.announce(ctx, l, s.Address, Outage, always, hasLeft); err != nil {
		return err
	}
	if err := w.announce(ctx, l, s.Address, Waiting, hasLasted, hasLeft); err != nil {
		return err
	}
	return w.announce(ctx, l, s.Address, Failures, isDigestDue, hasStopped)
}

func (w *Watcher) noteWaitingJobs(ctx context.Context, l *ledger, s Site) error {
	if s.Store == nil {
		return nil
	}
	if w.excuses[s.Address] == nil {
		w.excuses[s.Address] = waiting.Excuses{}
	}
	stalls, err := waiting.Stalls(ctx, s.Store, w.After, mostEntries, w.excuses[s.Address])
	for _, stall := range stalls {
		l.note(Waiting, Trouble{
			Type: "queue", Name: stall.Queue, Cause: stall.Reason.Fact, Count: stall.Due, Since: stall.Since,
			Text: fmt.Sprintf("The queue %s has %s due, and job #%d has waited for %s. %s",
				stall.Queue, countDue(stall.Due, stall.Due >= admin.MostCounted, "job"), stall.Job, words.Duration(l.now.Sub(stall.Since)), stall.Reason.Fact),
		})
	}
	return err
}

func countDue(n int64, isCutShort bool, thing string) string {
	if isCutShort {
		return fmt.Sprintf("at least %d %ss", n, thing)
	}
	return words.Count(n, thing, thing+"s")
}

func (w *Watcher) noteWaitingHooks(ctx context.Context, l *ledger, s Site, hooks *admin.Hooks) error {
	live, err := fleet.Live(ctx, s.DB)
	if err != nil {
		return err
	}
	// What the fleet has never been asked to run is left to WordPress.
	kinds := slices.Clone(w.Kinds)
	for _, m := range live {
		kinds = append(kinds, admin.KindsOf(m)...)
	}
	for _, h := range hooks.All {
		if h.Last != nil && hooks.Now.Sub(h.Last.EndedAt) < 24*time.Hour {
			kinds = append(kinds, h.Kind)
		}
	}
	late := slices.DeleteFunc(slices.Clone(hooks.All), func(h *admin.Hook) bool {
		wait, isKnown := h.Wait(hooks.Now)
		return h.Due == 0 || !isKnown || wait < w.After || !slices.Contains(kinds, h.Kind)
	})
	if len(late) == 0 {
		return nil
	}
	if err := hooks.Explain(ctx, s.DB, w.IsNetwork); err != nil {
		return err
	}
	isOnPurpose := func(wait admin.HookWait) bool {
		return !slices.Contains([]admission.Reason{"turn", "line", "no_worker"}, wait.Reason)
	}
	late = slices.DeleteFunc(late, func(h *admin.Hook) bool { return len(h.Waits) == 0 || slices.ContainsFunc(h.Waits, isOnPurpose) })
	for _, h := range late[:min(len(late), mostEntries)] {
		l.note(Waiting, Trouble{
			Type: "hook", Name: h.Name, Cause: h.Waits[0].Subject, Count: h.Due, Since: h.OldestDueAt,
			Text: fmt.Sprintf("The hook %s has %s due, the oldest for %s. It waits for %s.",
				h.Name, countDue(h.Due, h.MoreDue, string(h.Kind)), words.Duration(hooks.Now.Sub(h.OldestDueAt)), h.Waits[0].Subject),
		})
	}
	return nil
}

// mostHolds are read in search of outages, which end soonest and so come last.
const mostHolds = 10_000

// noteOutages has one trouble for all keys of a quota, since they share their API.
func noteOutages(ctx context.Context, l *ledger) error {
	holds, err := admission.Holds(ctx, l.db, mostHolds)
	for _, h := range holds {
		if !h.IsOutage() {
			continue
		}
		kind, name, _ := h.Subject()
		subject := "The " + kind
		if kind == "key" {
			kind, subject = "quota", "Work under the quota"
		}
		l.note(Outage, Trouble{Type: kind, Name: name, Cause: h.Host, Since: h.Since, Text: fmt.Sprintf("%s %s is held%s.", subject, name, h.Why())})
	}
	return err
}

// noteFailures counts those since the last look, or else since this worker started.
func (w *Watcher) noteFailures(ctx context.Context, l *ledger) error {
	from := cmp.Or(l.ReadTo, l.now.Add(-time.Since(w.startAt)).Truncate(time.Second))
	to := l.now.Add(-min(commitTime, w.After)).Truncate(time.Second)
	if l.ReadTo = from; !from.Before(to) {
		return nil
	}
	failed, err := admin.FailuresBetween(ctx, l.db, from, to)
	if err != nil {
		return err
	}
	l.ReadTo = to
	room := mostEntries - len(l.pick(Failures, always))
	for _, f := range failed {
		t := Trouble{Type: "handler", Name: f.Name, Cause: admin.CauseOf(f.Message), Count: f.Count}
		if f.Kind != "" {
			t.Type = "hook"
		}
		if l.Entries[keyOf(Failures, t)] == nil {
			if room--; room < 0 {
				t.Name, t.Cause = "(others)", "(other causes)"
			}
		}
		l.note(Failures, t)
	}
	return nil
}

func describeFailures(t Trouble) string {
	what := words.Count(t.Count, "job", "jobs") + " of " + t.Name + " failed for good"
	if t.Type == "hook" {
		what = words.Count(t.Count, "run", "runs") + " of the hook " + t.Name + " failed"
	}
	return what + ": " + t.Cause
}
