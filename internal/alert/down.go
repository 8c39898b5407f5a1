package alert

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// lookAtBoots is every worker's task, since only its own PHP shows whether a site boots. All sites share one message.
func (w *Watcher) lookAtBoots(ctx context.Context, db *database.DB, sites []Site) error {
	var troubles []Trouble
	before, now := w.failingSince, time.Now()
	w.failingSince = map[string]time.Time{}
	for _, s := range sites {
		if s.BootError == nil {
			continue
		}
		since := cmp.Or(before[s.Address], now)
		if w.failingSince[s.Address] = since; now.Sub(since) >= w.patience() {
			troubles = append(troubles, bootTrouble(s.Address, s.BootError))
		}
	}
	isUnsure := len(troubles) == 0 && len(w.failingSince) > 0
	if isUnsure || !slices.ContainsFunc(sites, func(s Site) bool { return s.HasPHP }) {
		return nil
	}
	return w.postBoots(ctx, db, troubles)
}

// bootTrouble has the same name on every host.
func bootTrouble(address string, err error) Trouble {
	t := Trouble{Type: "site", Name: address, Cause: fmt.Sprintf("%.500s", err)}
	if t.Text = address + ": " + t.Cause; address == "" {
		t.Text = "The worker on " + thisHost() + " says: " + t.Cause
	}
	return t
}

func (w *Watcher) postBoots(ctx context.Context, db *database.DB, troubles []Trouble) error {
	l, err := readLedger(ctx, db, w.ledgerName("boot"))
	if err != nil || len(troubles)+len(l.Entries) == 0 {
		return err
	}
	if isTaken, err := l.take(ctx, w.id, 3*requestTimeout); !isTaken {
		return err
	}
	for _, t := range troubles {
		l.note(Boot, t)
	}
	err = w.announce(ctx, l, "", Boot, always, func(e *entry) bool {
		if e.SeenOn != thisHost() {
			return l.now.Sub(e.LastSeen) > w.After // a worker that cannot start may rest for minutes between its tries
		}
		return l.now.Sub(e.LastSeen) > 2*w.patience()
	})
	return cmp.Or(l.release(ctx), err)
}

// FailedToStart posts why a worker is about to exit, unless an earlier try or another worker has. db is nil if it cannot be reached.
func (w *Watcher) FailedToStart(ctx context.Context, db *database.DB, kind Kind, cause error) {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	if db != nil {
		if _, err := readLedger(ctx, db, w.ledgerName("boot")); err == nil {
			w.report(ctx, w.postBoots(ctx, db, []Trouble{bootTrouble("", cause)}))
			return
		}
	}
	t := Trouble{Type: "worker", Name: thisHost(), Cause: fmt.Sprintf("%.500s", cause), Since: time.Now()}
	t.Text = "The worker on " + t.Name + " cannot start: " + t.Cause
	w.report(ctx, w.postMarked(ctx, &entry{Kind: kind, Trouble: t}))
}

// missDatabase leaves the post to the speaker, since the workers can agree on nothing now.
func (w *Watcher) missDatabase(ctx context.Context) error {
	w.awaySince, w.failingSince = cmp.Or(w.awaySince, time.Now()), nil
	if w.follows || time.Since(w.awaySince) < w.patience() {
		return nil
	}
	return w.postMarked(ctx, &entry{Kind: Database, Trouble: Trouble{
		Type: "worker", Name: thisHost(), Since: w.awaySince, Text: "The worker on " + thisHost() + " cannot reach it, so no work starts.",
	}})
}

// marker is the file that stands in for the ledger while that cannot be read. It serves the workers of one host, across their restarts.
func (w *Watcher) marker() string {
	name := fmt.Sprintf("queuety-worker-alert-%d-%.12x", os.Geteuid(), sha256.Sum256([]byte(w.To.address+"\n"+w.Scope)))
	return filepath.Join(cmp.Or(os.Getenv("STATE_DIRECTORY"), os.TempDir()), name)
}

// markedAt believes only a plain file of this user's, since others may write to its folder.
func (w *Watcher) markedAt() (_ time.Time, isMarked bool) {
	info, err := os.Lstat(w.marker())
	if err != nil {
		return time.Time{}, false
	}
	stat, hasOwner := info.Sys().(*syscall.Stat_t)
	return info.ModTime(), info.Mode().IsRegular() && hasOwner && int(stat.Uid) == os.Geteuid()
}

// mark reports whether the trouble is news. If not, it notes that it lasts.
func (w *Watcher) mark(e *entry) bool {
	file, err := os.OpenFile(w.marker(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = json.NewEncoder(file).Encode(e) // an empty one still marks
		_ = file.Close()
		return true
	} else if _, isMarked := w.markedAt(); isMarked {
		_ = os.Chtimes(w.marker(), time.Now(), time.Now()) // or its end is posted early
		return false
	}
	isNews := w.unstored == nil
	w.unstored = e
	return isNews
}

func (w *Watcher) postMarked(ctx context.Context, e *entry) error {
	if !w.mark(e) {
		return nil
	}
	err := w.post(ctx, "", false, e)
	if err != nil {
		w.unstored, _ = nil, os.Remove(w.marker()) // for the next try
	}
	return err
}

// endMarked posts the end of a marked trouble that no worker of this host has any more. Of those, the one that removes the file does.
func (w *Watcher) endMarked(ctx context.Context) error {
	e := w.unstored
	if at, isMarked := w.markedAt(); isMarked && time.Since(at) > w.patience() {
		stored, _ := os.ReadFile(w.marker())
		if os.Remove(w.marker()) != nil || json.Unmarshal(stored, &e) != nil {
			e = nil
		}
	}
	if w.unstored = nil; e == nil {
		return nil
	}
	err := w.post(ctx, "", true, e)
	if err != nil {
		w.mark(e)
	}
	return err
}
