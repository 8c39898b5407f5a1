package queue

import (
	"time"
)

// renewal is a boot for the sake of jobs whose handler is unknown. The handler may have come with them, even by way of the database,
// so only a boot that began after a job was dispatched may fail it. Ids tell which jobs those are, and no clock has to be trusted.
type renewal struct {
	// covered is the highest id that is older than the code which runs now, and covering that of the boot under way.
	covered, covering int64
	// done is closed when that boot has taken over, and is nil if there is none.
	done chan struct{}
	// pause is how long after beganAt the next may begin.
	beganAt time.Time
	pause   time.Duration
	// awaited reports that jobs were stepped over in this round for want of one.
	awaited bool
}

// noteNewest takes the highest id that is pending or held. Any above it may be given out anew, after a truncation or a restore.
func (r *renewal) noteNewest(newest func() int64) {
	if r.covered > 0 || r.covering > 0 {
		id := newest()
		r.covered, r.covering = min(r.covered, id), min(r.covering, id)
	}
}

// collect begins a round, and reports whether a boot has just taken over.
func (r *renewal) collect() bool {
	r.awaited = false
	select {
	case <-r.done:
		r.covered, r.covering, r.done = r.covering, 0, nil
		return true
	default:
		return false
	}
}

// isWorthWaitingFor lets a flush end in spite of a stream of unknown jobs.
func (r *renewal) isWorthWaitingFor() bool {
	return r.awaited && (r.done != nil || r.pause < longestRenewalPause)
}

// renew begins a boot for the jobs up to newest, unless it is too soon after the last, and reports whether it did.
func (c *catalog) renew(name string, newest int64) bool {
	r := &c.renewal
	r.awaited = true
	since := time.Since(r.beganAt)
	if r.done != nil || since < r.pause {
		return false
	}
	if r.pause = min(2*r.pause, longestRenewalPause); since > 2*longestRenewalPause {
		r.pause = firstRenewalPause
	}
	done := make(chan struct{})
	r.covering, r.done, r.beganAt = newest, done, time.Now()
	c.asking.Go(func() {
		defer close(done)
		c.PHP.Renew(c.claiming, name)
	})
	return true
}

// awaitRenewal is Offer for a job that is younger than the boot which does not know its handler.
func (r *round) awaitRenewal(h *handler) (full bool) {
	h.isDoubted = true
	if !r.catalog.renew(h.Name, r.backlog.Newest()) || r.Slots > 1 {
		return false
	}
	select { // to keep the order
	case <-r.catalog.renewal.done:
		return true
	case <-time.After(serialDescribePatience):
		return false
	}
}
