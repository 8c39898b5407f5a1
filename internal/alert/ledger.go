package alert

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// ledger is a row of worker_state that says what the fleet has posted. Its JSON is a stored format, and its times are the database's.
// A worker takes it for a time instead of locking it, so that no connection waits for a receiver.
type ledger struct {
	Holder  int64             `json:"holder,omitempty"`
	Until   time.Time         `json:"until,omitzero"`
	Entries map[string]*entry `json:"entries,omitempty"`
	// ReadTo is up to when failures have been counted, and DigestAt when some were last posted.
	ReadTo   time.Time `json:"read_to,omitzero"`
	DigestAt time.Time `json:"digest_at,omitzero"`

	db           *database.DB
	name, stored string
	now          time.Time
}

// entry is a trouble that has been seen, and whose end has not been posted.
type entry struct {
	Trouble
	Kind      Kind      `json:"kind"`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	// SeenOn is the host of the worker that saw it last.
	SeenOn   string `json:"seen_on"`
	IsPosted bool   `json:"posted,omitempty"`
}

func readLedger(ctx context.Context, db *database.DB, name string) (*ledger, error) {
	l := &ledger{db: db, name: name, Entries: map[string]*entry{}}
	err := db.Pool().QueryRowContext(ctx, `SELECT UTC_TIMESTAMP(3), IFNULL((SELECT value FROM `+db.Table("worker_state")+` WHERE name = ?), '')`, name).
		Scan(&l.now, &l.stored)
	_ = json.Unmarshal([]byte(l.stored), l) // without it, what is wrong is posted again
	return l, database.Wrap(err, "read which alerts were posted")
}

// take reports whether the worker now has the ledger to itself, for that long or until it is released.
func (l *ledger) take(ctx context.Context, worker int64, length time.Duration) (bool, error) {
	if l.Holder != worker && l.Until.After(l.now) {
		return false, nil
	}
	l.Holder, l.Until = worker, l.now.Add(length)
	return l.save(ctx)
}

// release outlasts a stop, or what has just been posted would be posted again.
func (l *ledger) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	l.Holder, l.Until = 0, time.Time{}
	_, err := l.save(ctx)
	return err
}

// save writes nothing, and reports false, if another worker has written since the ledger was read.
func (l *ledger) save(ctx context.Context) (bool, error) {
	encoded, _ := json.Marshal(l) // it is plain data
	table, value := l.db.Table("worker_state"), string(encoded)
	query, args := `UPDATE `+table+` SET value = ? WHERE name = ? AND value = ?`, []any{value, l.name, l.stored}
	if l.stored == "" {
		query, args = `INSERT IGNORE INTO `+table+` (value, name) VALUES (?, ?)`, args[:2]
	}
	changed, err := database.Affected(l.db.Pool().ExecContext(ctx, query, args...))
	if database.IsConflict(err) {
		return false, nil
	} else if changed > 0 {
		l.stored = value
	}
	return l.stored == value, database.Wrap(err, "store which alerts were posted")
}

func keyOf(kind Kind, t Trouble) string {
	key := string(kind) + "\n" + t.Type + "\n" + t.Name
	if kind == Failures {
		key += "\n" + t.Cause
	}
	return key
}

// note enters a trouble that is there now.
func (l *ledger) note(kind Kind, t Trouble) {
	e := l.Entries[keyOf(kind, t)]
	if e == nil {
		e = &entry{Kind: kind, FirstSeen: l.now, Trouble: Trouble{Since: cmp.Or(t.Since, l.now)}}
		l.Entries[keyOf(kind, t)] = e
	}
	if t.Since = e.Since; kind == Failures {
		t.Count += e.Count
		t.Text = describeFailures(t)
	}
	e.Trouble, e.LastSeen, e.SeenOn = t, l.now, thisHost()
}

// pick returns entries of a kind, those with the highest count first.
func (l *ledger) pick(kind Kind, wanted func(*entry) bool) (picked []*entry) {
	for _, key := range slices.Sorted(maps.Keys(l.Entries)) {
		if e := l.Entries[key]; e.Kind == kind && wanted(e) {
			picked = append(picked, e)
		}
	}
	slices.SortStableFunc(picked, func(a, b *entry) int { return cmp.Compare(b.Count, a.Count) })
	return picked
}

func (l *ledger) drop(entries []*entry) {
	for _, e := range entries {
		delete(l.Entries, keyOf(e.Kind, e.Trouble))
	}
}
