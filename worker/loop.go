package worker

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

const (
	// pollInterval is how often an idle worker looks for jobs, with one query.
	pollInterval = 60 * time.Millisecond
	// mostUnwritten stops the claiming when results pile up faster than they can be written.
	mostUnwritten = 1500
	// serialRereads is how many stepped-over jobs a serial worker reads again before each job, in case a handler changed one.
	serialRereads = 200
	// outageLimit is how long flush and --once wait for the database.
	outageLimit = 30 * time.Second
)

var errSilent = errors.New("this worker's heartbeat does not reach the database")

// claimer is the state of the claiming loop.
type claimer struct {
	*worker
	last roundResult
	// idleUntil is when to look again after finding nothing, unless a result is written first.
	idleUntil time.Time
	// confirming is set while a flush reads the whole backlog and its limits afresh, to be sure that it is done.
	confirming bool
	done       bool
	// delays and workedAt pace the tries while the database fails.
	delays   *backoff.ExponentialBackOff
	workedAt time.Time
}

func (w *worker) claimUntilDone(ctx context.Context) error {
	c := &claimer{worker: w, delays: databaseBackoff(), workedAt: time.Now()}
	timer := time.NewTimer(0)
	defer timer.Stop()

	for ctx.Err() == nil && !c.done {
		pause, err := c.step()
		if siteErr := w.catalog.siteFailure; siteErr != nil {
			if w.opts.Mode != options.Forever {
				return siteErr
			}
			w.troubles.report("PHP jobs wait until the site can be started", siteErr)
			w.catalog.siteFailure = nil
		}
		if err != nil {
			if w.opts.Mode != options.Forever && time.Since(c.workedAt) > outageLimit {
				return err
			}
			pause = c.delays.NextBackOff()
			c.idleUntil = time.Now().Add(pause)
			w.troubles.noteDatabase(err, pause)
		}
		if pause > 0 {
			timer.Reset(pause)
			select {
			case <-timer.C:
			case <-w.slots.wake:
			case <-w.recorder.settledWake:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// step claims once if there is reason to, and returns how long nothing more is to be done.
// Its queries do not end with the claiming: a claim that is under way must finish, or its rows would be stranded.
func (c *claimer) step() (time.Duration, error) {
	ctx, cancel := context.WithTimeout(c.jobsCtx, queryTimeout)
	defer cancel()

	if settled, err := c.absorbSettled(ctx); err != nil {
		return 0, err
	} else if settled {
		c.idleUntil, c.confirming = time.Time{}, false
	}
	if c.handBack(aheadPatience) {
		c.last.needsSlot = true
	}
	wasQuiet := c.quiet()
	if c.opts.Mode == options.Once && c.totals.Attempts > 0 && wasQuiet {
		c.done = true
		return 0, nil
	}
	if wait := time.Until(c.idleUntil); wait > 0 {
		return wait, nil
	}
	space, worthIt := c.slots.room(c.last.needsSlot)
	if !worthIt || c.unsettled > c.opts.Slots+mostUnwritten || (c.serial() && !wasQuiet) || c.isolation.holdsBack(wasQuiet) ||
		(c.opts.Site != nil && c.opts.Site.InMaintenance()) {
		c.workedAt = time.Now()
		return pollInterval, nil
	}
	if !c.steadiness.mayClaim() {
		return 0, errSilent
	}
	if c.rereadWanted.Swap(false) {
		c.backlog.forget(math.MaxInt)
	}
	if c.serial() {
		space = room{idle: 1}
	}

	if adopted, err := c.adoptCallbacks(ctx); adopted || err != nil {
		return 0, err
	}
	var err error
	if c.last, err = c.round(ctx, space); err != nil {
		return 0, err
	}
	// Reads go on working on a server that has turned read-only, so it takes a whole round to show that all is well.
	if c.last.claimed > 0 || c.last.exhausted {
		c.delays.Reset()
		c.workedAt = time.Now()
		c.troubles.resolve(databaseTrouble, "the database is back")
	}
	return c.pauseAfterRound(wasQuiet), nil
}

func (c *claimer) pauseAfterRound(wasQuiet bool) time.Duration {
	var pause time.Duration
	switch {
	case !c.last.exhausted:
	case c.last.undecided && c.catalog.unanswered:
		pause = min(c.untilNextChance(), pollInterval/4)
	case c.last.undecided:
		pause = time.Millisecond + rand.N(4*time.Millisecond)
	case c.opts.Mode != options.Forever && wasQuiet && c.last.claimed == 0:
		c.done, c.confirming = c.confirming, true
		c.backlog.forget(math.MaxInt)
		c.admission.Doubt()
		c.callbacksLookedAt = time.Time{}
	case c.opts.Mode != options.Forever && c.last.claimed == 0:
		// The end comes as soon as the last slot is free, which no written result need announce.
		return c.untilNextChance()
	default:
		pause = c.untilNextChance()
	}
	c.idleUntil = time.Now().Add(pause)
	return pause
}

func (c *claimer) untilNextChance() time.Duration {
	if len(c.backlog.lanes) == 0 {
		return pollInterval // admission has had no round, and still speaks of jobs that are gone
	}
	return c.admission.NextChance(pollInterval)
}
