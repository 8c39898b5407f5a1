package network

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// readSettings boots a site to learn its tables and whether the plugin is active, which only its own code can say.
func (n *Network) readSettings(m *member) {
	if !n.enter(n.settingsBoots) {
		return
	}
	defer func() { <-n.settingsBoots }()
	if booted := n.boot(m, false); booted != nil {
		booted.Close()
	}
}

func (n *Network) enter(room chan struct{}) bool {
	select {
	case room <- struct{}{}:
		return true
	case <-n.claiming.Done():
		return false
	}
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

// visit boots a site once there is a place for it, and has it worked until it is let go.
func (n *Network) visit(m *member, due DueWork) {
	n.mu.Lock()
	n.queued[m] = time.Now()
	n.mu.Unlock()
	hasPlace := n.enter(n.places)
	n.mu.Lock()
	delete(n.queued, m)
	n.mu.Unlock()
	if !hasPlace {
		return
	}
	madeWay := false
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if <-n.places; madeWay {
			n.leaving--
		}
	}()

	began := time.Now()
	booted := n.boot(m, true)
	if booted == nil {
		return
	}
	set, err := n.Join(booted.Sources...)
	if err == nil {
		n.mu.Lock()
		m.set = set
		n.mu.Unlock()
		s := stay{
			Network: n, m: m, set: set, joinedAt: time.Now(), idleGrace: max(policy.Seconds(booted.Info.Constants.PoolIdleGrace), briefIdle),
			timeSlice: min(max(slicePerBoot*time.Since(began), shortestSlice), longestSlice),
		}
		var left bool
		if left, madeWay, err = s.run(); !left {
			return // the worker is stopping, and the site's sources with it
		}
	}
	booted.Close()

	n.mu.Lock()
	defer n.mu.Unlock()
	switch m.set = nil; {
	case err != nil:
		n.fail(m, err)
	case set.HasRun():
		m.rest = 0
	case n.Flush:
		m.fruitless = ignoredWork{due, time.Now().Add(settingsMaxAge)}
	default:
		m.fruitless = ignoredWork{due, time.Now().Add(m.nextRest())}
	}
}

// stay is the time that a booted site spends in the worker.
type stay struct {
	*Network
	m                    *member
	set                  *engine.Set
	joinedAt             time.Time
	idleGrace, timeSlice time.Duration
	// stayUntil follows a try to leave for which its jobs took too long.
	stayUntil time.Time
}

// run returns when the site has left, or the worker is stopping.
func (s *stay) run() (left, madeWay bool, err error) {
	for !left && timing.Sleep(s.claiming, stayInterval) {
		s.mu.Lock()
		mustGo := s.m.isGone || s.set.Err() != nil
		mayGo, makesWay := s.mayGo()
		if makesWay {
			s.leaving++
		}
		s.mu.Unlock()
		if !mustGo && !mayGo {
			continue
		}

		ctx, cancel := context.WithTimeout(s.claiming, leavePatience)
		if mustGo {
			ctx = s.claiming
		}
		left, err = s.set.Leave(ctx)
		cancel()
		if madeWay, s.stayUntil = left && makesWay, time.Now().Add(longestSlice); makesWay && !left {
			s.mu.Lock()
			s.leaving--
			s.mu.Unlock()
		}
	}
	return left, madeWay, err
}

// mayGo says whether the site should try to leave, and whether that is to make way for another. The mutex is held.
func (s *stay) mayGo() (mayGo, makesWay bool) {
	idle, served := s.set.Times()
	if (s.m.hasOrphans && time.Since(s.joinedAt) < recoveryTime) || (idle < briefIdle && time.Now().Before(s.stayUntil)) {
		return false, false
	}
	waiting, impatient := 0, 0
	for _, since := range s.queued {
		if waiting++; time.Since(since) > briefIdle {
			impatient++
		}
	}
	free := s.leaving + cap(s.places) - len(s.places)
	makesWay = (waiting > free && idle >= briefIdle) || (impatient > free && served >= s.timeSlice)
	// A locked site's sources would only keep the connections waiting.
	isLocked := !s.m.lockedAt.IsZero() && !s.Flush
	return makesWay || isLocked || idle >= s.idleGrace || (s.Flush && idle >= briefIdle) || s.m.settingsDueAt.IsZero(), makesWay
}
