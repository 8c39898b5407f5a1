package cron

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
)

const (
	// defaultTimeout leaves room for a backup.
	defaultTimeout = time.Hour
	// storeInterval is how soon it is noticed that a plugin has taken over the events.
	storeInterval = time.Minute
	// refireInterval is for an event that stays in a plugin's store when it has been fired. wp-cron.php comes no more often.
	refireInterval = time.Minute
)

// store is where the site keeps its events.
type store struct {
	// Table is Options, or empty if a plugin keeps them.
	Table, Options string
	askedAt        time.Time
}

// reading is the option at one time.
type reading struct {
	schedule
	checksum int64
	ids      map[int64]bool
	// isUnreadable may also mean that the site's character set is not ours.
	isUnreadable bool
	// lastWrite is the number of the last in the journal.
	lastWrite int64
}

// Look implements hooks.Scheduler.
func (s *Scheduler) Look(ctx context.Context) (hooks.Listing, error) {
	table, err := s.findStore(ctx)
	var now reading
	if err == nil && table != "" {
		now, err = s.read(ctx, s.DB, table)
	}
	asksPHP := table == "" || now.isUnreadable
	if err == nil && now.mark < now.lastWrite {
		if err = hooks.Ask(ctx, s.PHP, attempt.Call{Scheduler: attempt.Cron, Method: "repair", Polls: asksPHP}, new(any)); err == nil {
			now, err = s.read(ctx, s.DB, table)
		}
	}
	if err == nil && asksPHP {
		now.events, err = s.askForDue(ctx)
	}
	return hooks.Listing{Backlogs: backlogs(now.events), Timeout: defaultTimeout}, err
}

func (s *Scheduler) findStore(ctx context.Context) (table string, err error) {
	s.mu.Lock()
	known := s.store
	s.mu.Unlock()
	if time.Since(known.askedAt) < storeInterval {
		return known.Table, nil
	}
	found := store{askedAt: time.Now()}
	if err := hooks.Ask(ctx, s.PHP, attempt.Call{Scheduler: attempt.Cron, Method: "where"}, &found); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store = found
	return found.Table, nil
}

// read fetches and parses the option only if it has changed.
func (s *Scheduler) read(ctx context.Context, from database.Reader, table string) (reading, error) {
	s.mu.Lock()
	last := s.last
	s.mu.Unlock()
	var now reading
	// The checksum is one more than the server's, so that none is that of no reading.
	query := `SELECT CRC32(option_value) + 1, IF(CRC32(option_value) + 1 = ?, '', option_value), IFNULL((
			SELECT RIGHT(option_name, 12) FROM ` + database.QuoteName(table) + `
			WHERE option_name BETWEEN 'queuety_worker_cron_changes_000000000000' AND 'queuety_worker_cron_changes_999999999999'
			ORDER BY option_name DESC LIMIT 1), '0')
		FROM ` + database.QuoteName(table) + ` WHERE option_name = 'cron'`
	var stored []byte
	err := from.Each(ctx, query, []any{last.checksum}, func(row *sql.Rows) error { return row.Scan(&now.checksum, &stored, &now.lastWrite) })
	if err != nil {
		return now, database.Wrap(err, "read %s", table)
	} else if now.checksum == last.checksum {
		last.lastWrite = now.lastWrite
		return last, nil
	}
	now.schedule, err = parseSchedule(stored)
	now.isUnreadable, now.ids = err != nil, make(map[int64]bool, len(now.events))
	for _, event := range now.events {
		now.ids[event.id] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = now
	return now, nil
}

func (s *Scheduler) askForDue(ctx context.Context) (events []Event, err error) {
	var listed []struct {
		ID, At int64
		Hook   string
	}
	err = hooks.Ask(ctx, s.PHP, attempt.Call{Scheduler: attempt.Cron, Method: "due", Polls: true}, &listed)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.fired, func(_ int64, at time.Time) bool { return time.Since(at) > refireInterval })
	for _, event := range listed {
		if s.fired[event.ID].IsZero() {
			events = append(events, Event{Hook: event.Hook, At: event.At, id: event.ID})
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return events, err
}

// backlogs has those that are due, of events in the order of time.
func backlogs(events []Event) (all []hooks.Backlog) {
	entries, now := map[string][]hooks.Entry{}, time.Now().Unix()
	for _, event := range events {
		if event.At > now {
			break
		}
		entries[event.Hook] = append(entries[event.Hook], hooks.Entry{ID: event.id, DueAt: max(event.At, 0)})
	}
	for hook, due := range entries {
		// Those of one second are counted from the last, so that an event keeps its Order when those before it leave.
		for i := len(due) - 1; i >= 0; i-- {
			if due[i].Order = (due[i].DueAt + 1) << 24; i+1 < len(due) && due[i+1].DueAt == due[i].DueAt {
				due[i].Order = due[i+1].Order - 1
			}
		}
		all = append(all, hooks.Backlog{Hook: hook, Entries: due})
	}
	return all
}
