package actions

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
)

// pausePerRow spaces the scans of all due actions, so that they take a few percent of one connection whatever the backlog.
const pausePerRow = 100 * time.Microsecond

// finder lists the due actions of the store's table. Between two scans it lists only those that are new, or newly due.
type finder struct {
	// newest and dueBy are the highest id and the latest time that the listings so far have covered.
	newest    int64
	dueBy     time.Time
	scannedAt time.Time
	pause     time.Duration
	// isStale reports that others have run what was listed, which brings the next scan forward.
	isStale atomic.Bool
}

// due is an action as a listing needs it.
type due struct {
	ID       int64 `json:"id"`
	Priority int64 `json:"priority"`
	Attempts int64 `json:"-"`
	At       int64 `json:"at"`
}

// entry is in the order of Action Scheduler's claims.
func (d due) entry() hooks.Entry {
	within := func(n int64, bits int) int64 { return min(max(n, 0), 1<<bits-1) }
	return hooks.Entry{ID: d.ID, DueAt: d.At, Order: within(d.Priority, 8)<<54 | within(d.Attempts, 14)<<40 | within(d.At, 40)}
}

func (f *finder) find(ctx context.Context, db *database.DB, site *setup) (hooks.Listing, error) {
	now, pause := time.Now(), f.pause
	if f.isStale.Load() {
		pause /= 5
	}
	isPartial := now.Sub(f.scannedAt) < pause
	// Claimed actions are listed too, since they keep their place in the order if they are handed back.
	selectDue := func(index string) string {
		return `SELECT action_id, hook, group_id, ` + site.Priority + `, attempts, IFNULL(TIMESTAMPDIFF(SECOND, '1970-01-01', scheduled_date_gmt), 0),
			(SELECT MAX(action_id) FROM ` + site.actions() + `) FROM ` + site.actions() + index + `
			WHERE status = 'pending' AND scheduled_date_gmt <= ` + sqlTime(now) + ` ` + site.Filter
	}
	query := selectDue(``) + ` ` + site.OrderBy
	if isPartial {
		query = selectDue(` FORCE INDEX (PRIMARY)`) + fmt.Sprintf(` AND action_id > %d UNION ALL `, f.newest) +
			selectDue(``) + fmt.Sprintf(` AND action_id + 0 <= %d AND scheduled_date_gmt > %s`, f.newest, sqlTime(f.dueBy))
	}

	type key struct {
		hook    string
		groupID int64
	}
	found, groups, count, newest := map[key][]hooks.Entry{}, map[int64]string{}, int64(0), f.newest
	err := db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var k key
		var action due
		err := row.Scan(&action.ID, &k.hook, &k.groupID, &action.Priority, &action.Attempts, &action.At, &newest)
		entry := action.entry()
		if count++; site.OrderBy != "" && isPartial {
			entry.Order = math.MaxInt64 // until the next scan gives it its place
		} else if site.OrderBy != "" {
			entry.Order = count
		}
		found[k], groups[k.groupID] = append(found[k], entry), ""
		return err
	})
	if err == nil {
		err = nameGroups(ctx, db, site, groups)
	}
	if err != nil {
		return hooks.Listing{}, database.Wrap(err, "read %s", site.Table)
	}
	if f.newest, f.dueBy = newest, now; !isPartial {
		f.scannedAt, f.pause = now, time.Duration(count)*pausePerRow
		f.isStale.Store(false)
	}
	all := backlogs{}
	for k, entries := range found {
		all.add(k.hook, groups[k.groupID], entries...)
	}
	return hooks.Listing{Backlogs: all.sorted(), IsPartial: isPartial}, nil
}

// nameGroups fills in the slug of each id. Several may have the same, and one that has no row has none.
func nameGroups(ctx context.Context, db database.Reader, site *setup, slugs map[int64]string) error {
	if len(slugs) == 0 {
		return nil
	}
	query := `SELECT group_id, slug FROM ` + database.QuoteName(site.GroupsTable) + ` WHERE group_id IN ` + database.IDList(slices.Collect(maps.Keys(slugs)))
	return db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var id int64
		var slug string
		err := row.Scan(&id, &slug)
		slugs[id] = slug
		return err
	})
}

// askDue is for a custom store.
func (s *scheduler) askDue(ctx context.Context) (hooks.Listing, error) {
	var found []struct {
		due
		Hook  string `json:"hook"`
		Group string `json:"group"`
	}
	question := call("due", nil)
	question.Polls = true
	err := hooks.Ask(ctx, s.PHP, question, &found)
	all := backlogs{}
	for _, action := range found {
		all.add(action.Hook, action.Group, action.entry())
	}
	return hooks.Listing{Backlogs: all.sorted()}, err
}

// backlogs are by hook and group.
type backlogs map[[2]string][]hooks.Entry

func (all backlogs) add(hook, group string, entries ...hooks.Entry) {
	key := [2]string{cmp.Or(hook, "(unknown)"), group}
	all[key] = append(all[key], entries...)
}

func (all backlogs) sorted() (list []hooks.Backlog) {
	for key, entries := range all {
		slices.SortFunc(entries, func(a, b hooks.Entry) int { return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.ID, b.ID)) })
		list = append(list, hooks.Backlog{Hook: key[0], Group: key[1], Entries: entries})
	}
	return list
}
