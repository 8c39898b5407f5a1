package network

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// room holds a bounded number of sites.
type room interface {
	// enter waits, and reports false if ctx ends first.
	enter(ctx context.Context) bool
	leave()
}

// semaphore is a room that serves in the order of arrival.
type semaphore chan struct{}

func (s semaphore) enter(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) leave() {
	<-s
}

// readSettings boots a site to learn its tables and whether the plugin is active, which only its own code can say.
func (n *Network) readSettings(m *member) {
	booted, isIn := n.bootIn(n.settingsBoots, m, false)
	if booted != nil {
		booted.Close()
	}
	if isIn {
		n.settingsBoots.leave()
	}
}

// bootIn boots a site once it has entered a room. A slow boot moves to the room for those, so that one which hangs holds up no other,
// and a site whose slow boot has failed starts there. isIn reports that it is in the first still.
func (n *Network) bootIn(first room, m *member, forWork bool) (booted *Booted, isIn bool) {
	if m.hasHung {
		first = n.slowBoots
	}
	if !first.enter(n.claiming) {
		return nil, false
	}
	isIn, began, ended := !m.hasHung, time.Now(), make(chan struct{})
	go func() {
		defer close(ended)
		booted = n.boot(m, forWork)
	}()

	var moved chan<- struct{}
	slow, hung := time.After(slowBoot), time.After(hungBoot)
	for !timing.IsClosed(ended) {
		select {
		case <-slow:
			if isIn {
				moved = n.slowBoots
			}
		case moved <- struct{}{}:
			first.leave()
			isIn, moved = false, nil
		case <-hung:
			n.mu.Lock()
			n.Log.Warn("the site's boot is taking long; its work waits, and the other sites go on", "site", m.Address, "so_far", hungBoot)
			n.mu.Unlock()
		case <-ended:
		}
	}
	if !isIn {
		n.slowBoots.leave()
	}
	m.bootTime = time.Since(began)
	m.hasHung = booted == nil && m.bootTime >= hungBoot
	return booted, isIn
}

// boot returns nil for a site that has failed or gone.
func (n *Network) boot(m *member, forWork bool) *Booted {
	n.mu.Lock()
	which, isWanted := m.ListedSite, !m.isGone && (!forWork || !m.settingsDueAt.IsZero())
	var known *site.Info
	if forWork {
		known = &m.known.Info
	} else {
		// Before the boot, so that a change in the meantime is not lost.
		m.settingsDueAt = time.Now().Add(settingsMaxAge - rand.N(settingsMaxAge/2))
	}
	n.mu.Unlock()
	if !isWanted {
		return nil
	}
	booted, err := n.Boot(n.claiming, which, known)

	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil {
		n.fail(m, err)
		return nil
	}
	wasActive := m.known != nil && m.known.Store != nil
	if booted.Store == nil && (m.known == nil || wasActive) {
		n.Log.Info("Queuety is not active on the site, so it has no jobs to run", "site", m.Address)
	} else if booted.Store != nil && !wasActive && (m.known != nil || m.err != nil) {
		n.Log.Info("the site is served from now on", "site", m.Address)
	}
	m.known, m.err, m.isFresh = new(booted.Known), nil, !forWork
	return booted
}
