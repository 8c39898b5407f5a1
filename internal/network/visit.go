package network

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// visit is the time that a site with work has a place. It implements room.
type visit struct {
	*Network
	m                    *member
	set                  *engine.Set
	joinedAt             time.Time
	idleGrace, timeSlice time.Duration
	// stayUntil follows a try to leave for which its tasks took too long.
	stayUntil time.Time
	// makesWay reports that it is leaving for another's sake, and hasWork that it does so before it is done.
	makesWay, hasWork bool
}

func (v *visit) enter(ctx context.Context) bool {
	v.mu.Lock()
	hasPlace := v.places.ask(v.m)
	v.mu.Unlock()
	select {
	case <-hasPlace:
		return true
	case <-ctx.Done():
		return false
	}
}

func (v *visit) leave() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.setMakesWay(false)
	v.places.giveBack()
}

// setMakesWay needs the mutex.
func (v *visit) setMakesWay(makesWay bool) {
	if makesWay && !v.makesWay {
		v.places.leaving++
	} else if !makesWay && v.makesWay {
		v.places.leaving--
	}
	v.makesWay = makesWay
}

// work boots a site once there is a place for it, and has it worked until it is let go.
func (n *Network) work(m *member, due DueWork) {
	v := &visit{Network: n, m: m}
	booted, hasPlace := n.bootIn(v, m, true)
	if hasPlace || (booted != nil && v.enter(n.claiming)) {
		defer v.leave()
	}
	if booted == nil {
		return
	}
	set, err := n.Join(booted.Sources...)
	if err == nil {
		if m.isFlooded {
			set.Resume(m.used)
		}
		n.mu.Lock()
		m.set = set
		n.mu.Unlock()
		v.set, v.joinedAt, v.idleGrace = set, time.Now(), max(policy.Seconds(booted.Info.Constants.PoolIdleGrace), briefIdle)
		v.timeSlice = min(max(slicePerBoot*m.bootTime, shortestSlice), longestSlice)
		var left bool
		if left, err = v.stay(); !left {
			return // the worker is stopping, and the site's sources with it
		}
		m.isFlooded = v.hasWork && (m.isFlooded || set.HasRun())
	}
	booted.Close()

	n.mu.Lock()
	defer n.mu.Unlock()
	switch m.set = nil; {
	case err != nil:
		n.fail(m, err)
	case set.HasRun() || v.hasWork:
		m.rest = 0
	case n.Flush:
		m.fruitless = ignoredWork{due, time.Now().Add(settingsMaxAge)}
	default:
		m.fruitless = ignoredWork{due, time.Now().Add(m.nextRest())}
	}
}

// stay returns when the site has left, or the worker is stopping. No site leaves before its running tasks have ended.
func (v *visit) stay() (left bool, err error) {
	for !left && timing.Sleep(v.claiming, stayInterval) {
		idle := v.set.Idle()
		v.m.used = v.set.Used()
		v.mu.Lock()
		isRecovering := v.m.hasOrphans && time.Since(v.joinedAt) < recoveryTime
		v.setMakesWay(!isRecovering && v.shouldMakeWay(idle))
		mustGo, mayGo := v.m.isGone || v.set.Err() != nil, v.makesWay || (!isRecovering && v.isOver(idle))
		v.mu.Unlock()
		if !mustGo && !mayGo {
			continue
		}

		ctx, cancel := context.WithTimeout(v.claiming, leavePatience)
		if mustGo {
			ctx = v.claiming
		}
		left, err = v.set.Leave(ctx)
		cancel()
		v.hasWork, v.stayUntil = v.makesWay && idle < briefIdle, time.Now().Add(longestSlice)
		v.mu.Lock()
		v.setMakesWay(v.makesWay && left)
		v.mu.Unlock()
	}
	return left, err
}

// shouldMakeWay reports that another site waits, and that this one has nothing to do, or has had its turn and is between two tasks. The mutex is held.
func (v *visit) shouldMakeWay(idle time.Duration) bool {
	next := v.places.next()
	if next == nil || idle >= briefIdle {
		return next != nil
	}
	// One that is far ahead needs no turn, and one that is behind gets a longer. An idle site has the first chance to go.
	lead := v.m.rank() - next.rank
	hasHadTurn := lead >= v.timeSlice || time.Since(v.joinedAt) >= v.timeSlice+max(-lead, 0)
	return hasHadTurn && time.Since(next.since) > 2*stayInterval && !v.set.IsRunning()
}

// isOver reports that the site should try to leave, although none waits for its place. The mutex is held.
func (v *visit) isOver(idle time.Duration) bool {
	if idle < briefIdle && time.Now().Before(v.stayUntil) {
		return false
	}
	// A locked site's sources would only keep the connections waiting.
	isLocked := !v.m.lockedAt.IsZero() && !v.Flush
	return isLocked || idle >= v.idleGrace || (v.Flush && idle >= briefIdle) || v.m.settingsDueAt.IsZero()
}
