// Package alert tells a chat service or a program what is wrong, once for a whole fleet, and again when it is over.
// It asks what the commands ask, beside the work, which never waits for it.
package alert

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
)

// DefaultAfter is how long due work may wait.
const DefaultAfter = 10 * time.Minute

// lookTimeout bounds the look at one site with its posts, and so how long a worker that dies keeps the site's ledger.
const lookTimeout = 2 * time.Minute

// Config is where to post, and when.
type Config struct {
	To *Receiver
	// After is how long due work may wait. The other times follow from it.
	After time.Duration
	// Name is what the site or the network is called while its database does not say, and Scope tells it from others on this host.
	Name, Scope string
	IsNetwork   bool
	// Kinds are the runs that this worker has.
	Kinds []history.Kind
	Log   *slog.Logger
}

// Site is one site as the worker knows it now.
type Site struct {
	// Address is empty unless it is one of a network.
	Address string
	// DB is nil for one whose tables cannot be read, and Store for one without jobs.
	DB    *database.DB
	Store *queue.Store
	// BootError is why it is not served. HasPHP is false in a worker that cannot tell.
	BootError error
	HasPHP    bool
	// IsIdle reports that it is not booted, and does not wait to be.
	IsIdle bool
}

// Watcher is one worker's part in the alerts.
type Watcher struct {
	Config
	id      int64
	startAt time.Time
	logged  timing.Throttle
	// speaker is the ledger of the one worker that looks at the work. follows reports that another had it at the last look.
	speaker *ledger
	follows bool
	// awaySince and failingSince are since when this worker has missed the database, and has seen each site fail.
	awaySince    time.Time
	failingSince map[string]time.Time
	// quietAt is when each site was last found without trouble.
	quietAt map[string]time.Time
	// excuses are by site.
	excuses map[string]waiting.Excuses
	// unstored is the trouble that has been posted and that no file could be made for.
	unstored *entry
}

// New starts nothing.
func New(config Config) *Watcher {
	return &Watcher{Config: config, id: database.RandomID(), startAt: time.Now(), quietAt: map[string]time.Time{}, excuses: map[string]waiting.Excuses{}}
}

// interval is the time between two looks.
func (w *Watcher) interval() time.Duration {
	return min(w.After/20, 30*time.Second)
}

// patience is how long a state must last to be believed. That takes three looks.
func (w *Watcher) patience() time.Duration {
	return w.interval() * 3 / 2
}

// ledgerName has the receiver in it, so that workers which post to different ones do not speak for each other.
func (w *Watcher) ledgerName(part string) string {
	if w.IsNetwork && part != "work" {
		part = "network_" + part
	}
	return fmt.Sprintf("alerts:%.8x:%s", sha256.Sum256([]byte(w.To.address)), part)
}

// Run watches until ctx ends. db has the tables of the single site, or the network's.
func (w *Watcher) Run(ctx context.Context, db *database.DB, reachesDatabase func() bool, sites func() []Site) {
	var home string
	if db.Pool().GetContext(ctx, &home, `SELECT option_value FROM `+database.QuoteName(db.Prefix()+"options")+` WHERE option_name = 'home'`) == nil {
		w.Name = home
	}
	timing.Every(ctx, w.interval(), func() {
		if reachesDatabase() {
			w.look(ctx, db, sites())
		} else {
			w.report(ctx, w.missDatabase(ctx))
		}
	})
	if w.speaker != nil {
		_ = w.speaker.release(ctx) // or else it lapses
	}
}

func (w *Watcher) look(ctx context.Context, db *database.DB, sites []Site) {
	w.awaySince = time.Time{}
	step := func(do func(context.Context) error) {
		timed, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		w.report(ctx, do(timed))
	}
	step(func(ctx context.Context) error { return w.elect(ctx, db) })
	step(w.endMarked)
	step(func(ctx context.Context) error { return w.lookAtBoots(ctx, db, sites) })
	for _, s := range sites {
		// An idle site may have work that this worker does not take, or have failed between two looks.
		isResting := s.IsIdle && time.Since(w.quietAt[s.Address]) < w.After/2
		if !w.follows && s.DB != nil && !isResting && ctx.Err() == nil {
			step(func(ctx context.Context) error { return w.lookAtWork(ctx, s) })
		}
	}
}

// elect leaves the role with whoever has it. So all know who is to speak when the database goes away.
func (w *Watcher) elect(ctx context.Context, db *database.DB) error {
	l, err := readLedger(ctx, db, w.ledgerName("speaker"))
	isTaken := false
	if err == nil {
		isTaken, err = l.take(ctx, w.id, max(3*w.interval(), 2*requestTimeout))
	}
	if err != nil {
		return err
	}
	if w.speaker, w.follows = nil, !isTaken; isTaken {
		w.speaker = l
	}
	return nil
}

func (w *Watcher) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && w.logged.Allows(err.Error(), DefaultAfter) {
		w.Log.Warn("cannot send alerts; will try again", "error", err)
	}
}

// announce posts which troubles of a kind have begun, and which are over. What does not arrive stays as it was, for the next look.
func (w *Watcher) announce(ctx context.Context, l *ledger, site string, kind Kind, hasBegun, isOver func(*entry) bool) error {
	began := l.pick(kind, func(e *entry) bool { return !e.IsPosted && hasBegun(e) })
	over := l.pick(kind, func(e *entry) bool { return e.IsPosted && isOver(e) })
	if err := w.post(ctx, site, false, began...); err != nil {
		return err
	}
	for _, e := range began {
		if e.IsPosted, e.LastSeen = true, l.now; kind == Failures {
			l.DigestAt = l.now
		}
	}
	err := w.post(ctx, site, true, over...)
	if err == nil {
		l.drop(over)
	}
	return err
}

func (w *Watcher) post(ctx context.Context, site string, isOver bool, entries ...*entry) error {
	if len(entries) == 0 {
		return nil
	}
	troubles := make([]*Trouble, len(entries))
	for i, e := range entries {
		troubles[i] = &e.Trouble
	}
	m := newMessage(cmp.Or(site, w.Name), entries[0].Kind, isOver, troubles)
	err := w.To.post(ctx, m)
	if err == nil {
		w.Log.Info("posted an alert", "kind", m.Kind, "state", m.State, "site", m.Site)
	}
	return err
}

func always(*entry) bool { return true }
