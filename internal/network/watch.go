package network

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// watch looks for work until the claiming ends, or a flush is done.
func (n *Network) watch() {
	interval := lookInterval
	if n.Flush {
		interval = flushLookInterval
	}
	listedAt, workedAt := time.Now(), time.Now()
	var logged timing.Throttle
	for looks := 0; n.claiming.Err() == nil; looks++ {
		began := time.Now()
		ctx, cancel := context.WithTimeout(n.claiming, patience)
		wasBusy := n.isBusy()
		err := n.look(ctx, n.Flush || looks%thoroughEvery == 0)
		if err == nil && time.Since(listedAt) >= listInterval {
			listedAt, err = time.Now(), n.list(ctx)
		}
		cancel()

		switch {
		case n.claiming.Err() != nil:
		case n.Flush && (err == nil && !wasBusy && !n.isBusy() || err != nil && time.Since(workedAt) >= patience):
			n.mu.Lock()
			n.done, n.err = true, err
			n.mu.Unlock()
			return
		case err == nil:
			workedAt = time.Now()
		case logged.Allows("look", patience):
			n.faults.Add(1)
			n.Log.Error("cannot look for the sites' work", "error", err)
		}
		timing.Sleep(n.claiming, interval-time.Since(began))
	}
}

func (n *Network) isBusy() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(n.sites)), func(m *member) bool { return m.isBusy || !m.lockedAt.IsZero() })
}

// list learns of the sites that have come, gone or changed.
func (n *Network) list(ctx context.Context) error {
	listed, err := n.DB.Sites(ctx)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	isListed := map[int64]bool{}
	for _, s := range listed {
		isListed[s.ID] = true
		if m := n.sites[s.ID]; m == nil {
			n.sites[s.ID] = &member{ListedSite: s}
		} else if m.ListedSite != s && !s.isLocked {
			m.ListedSite, m.settingsDueAt, m.rest = s, time.Time{}, 0
		}
	}
	for id, m := range n.sites {
		if !isListed[id] && !m.isGone {
			n.Log.Info("the site is archived or deleted, and is no longer served", "site", m.Address)
		}
		if m.isGone = !isListed[id]; m.isGone && !m.isBusy {
			delete(n.sites, id)
		}
	}
	return nil
}

// look boots the sites that have work, and those that are due to be asked for their settings.
func (n *Network) look(ctx context.Context, thorough bool) error {
	if !n.Flush && n.InMaintenance() {
		return nil
	}
	var watched []*member
	var queries []WorkQuery
	n.mu.Lock()
	for _, id := range slices.Sorted(maps.Keys(n.sites)) {
		m := n.sites[id]
		if !m.isBusy && !m.isGone && time.Now().After(m.settingsDueAt) && (!n.Flush || m.settingsDueAt.IsZero()) {
			n.begin(m, n.readSettings)
		}
		if m.known != nil {
			watched, queries = append(watched, m), append(queries, m.known.WorkQuery)
		}
	}
	n.mu.Unlock()

	all, err := n.DB.FindWork(ctx, queries, thorough)
	if err == nil && slices.ContainsFunc(all, func(due DueWork) bool { return database.IsTableFault(due.Err) }) {
		err = n.list(ctx) // a site that has been deleted is not at fault
	}
	if err != nil {
		return err
	}
	for i, m := range watched {
		n.bootIfDue(ctx, m, all[i], thorough)
	}
	return nil
}

// begin has a site to itself for a task. The mutex is held.
func (n *Network) begin(m *member, task func(*member)) {
	m.isBusy = true
	n.background.Go(func() {
		task(m)
		n.mu.Lock()
		defer n.mu.Unlock()
		m.isBusy = false
	})
}

// bootIfDue boots a site if its due work calls for that.
func (n *Network) bootIfDue(ctx context.Context, m *member, due DueWork, thorough bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waitsForLock(m, due.Err, thorough) {
		return
	}
	if thorough {
		m.hasOrphans = due.Orphans
	}
	if due.Err != nil {
		err := fmt.Errorf("its tables cannot be read: %w", due.Err)
		if m.set != nil {
			m.set.Abort(err) // no result could be written
		} else if !m.isBusy {
			n.fail(m, err)
		}
		return
	}
	if m.isBusy || m.isGone || m.known == nil || due == (DueWork{}) || m.fruitless.covers(due) {
		return
	}

	if due.Other == "" && !due.Orphans && (due.Jobs == "" || !m.isFresh) {
		if !n.Flush && (m.blocked.covers(due) || time.Now().Before(m.lookAt)) {
			return
		}
		known, began := m.known, time.Now()
		n.mu.Unlock() // only this goroutine makes a site busy
		wait, err := n.untilWork(ctx, known, due)
		n.mu.Lock()
		if database.IsLocked(err) && !n.Flush {
			wait, err = blockedInterval, nil
		}
		if err != nil {
			n.fail(m, err)
			return
		} else if wait > 0 {
			m.blocked, m.lookAt = ignoredWork{due, time.Now().Add(wait)}, time.Now().Add(min(restPerLook*time.Since(began), longestLookRest))
			return
		}
	}
	n.begin(m, func(m *member) { n.work(m, due) })
}

// waitsForLock takes the fault of a site's query. A lock passes by itself, so only a flush gives up on it. The mutex is held.
func (n *Network) waitsForLock(m *member, fault error, thorough bool) bool {
	if !database.IsLocked(fault) {
		if thorough {
			m.lockedAt = time.Time{}
		}
		return false
	}
	if m.lockedAt.IsZero() {
		m.lockedAt = time.Now()
		n.Log.Warn("a table of the site is locked, and its work waits", "site", m.Address)
	}
	return !n.Flush || time.Since(m.lockedAt) < patience
}

// untilWork returns zero if a due job, event or action is worth a boot, and else when to look again.
func (n *Network) untilWork(ctx context.Context, known *Known, due DueWork) (wait time.Duration, err error) {
	wait = settingsMaxAge
	if due.Jobs != "" {
		found, limited, err := queue.AnyRunnable(ctx, known.Store, n.GoHandlers)
		if found || err != nil {
			return 0, err
		}
		wait = min(cmp.Or(limited, blockedInterval), blockedInterval)
	}
	if due.Hooks == "" {
		return wait, nil
	}
	untilHook, err := known.Hooks.until(ctx, n.Flush)
	return min(wait, untilHook), err
}

// fail reports a site, and leaves it alone for a while. The mutex is held.
func (n *Network) fail(m *member, err error) {
	if n.claiming.Err() != nil || m.isGone {
		return
	}
	n.faults.Add(1)
	if m.err == nil || m.err.Error() != err.Error() {
		n.Log.Error("the site is not served until this is mended", "site", m.Address, "error", err)
	}
	m.last = cmp.Or(m.known, m.last)
	m.known, m.err, m.settingsDueAt, m.lockedAt = nil, err, time.Now().Add(m.nextRest()), time.Time{}
}

func (m *member) nextRest() time.Duration {
	m.rest = min(max(2*m.rest, firstRest), longestRest)
	return m.rest
}
