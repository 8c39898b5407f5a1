package limiter

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

type meterKind int

const (
	handlerMeter meterKind = iota
	groupMeter
	queueMeter
)

type meterKey struct {
	kind meterKind
	name string // folded
}

const (
	// othersInterval is how often a full meter is read while other workers' jobs hold it, since they may end at any time.
	othersInterval = 50 * time.Millisecond
	// quietInterval is how often it is read otherwise, when only a change to the tables themselves could free it early.
	quietInterval = 3 * time.Second
	failureRest   = 500 * time.Millisecond
	// meterLifetime is how long a window, or a busy group or queue, is kept while no job asks for it.
	// Loading a window again costs a query per place, and finding a group full costs a claim.
	meterLifetime = time.Minute
)

// meter is the last known use of one rate limit, concurrency group or queue.
type meter struct {
	key    meterKey
	window *window   // of a handlerMeter
	load   rows.Load // of the others

	// reserved is what the jobs picked in this round would add.
	reserved rows.Load
	// ours is the number of this worker's jobs that are running.
	ours int
	// wanted reports that a job had to wait for the meter in the last round.
	wanted bool
	// outdated reports that a job of ours has ended since the meter was read.
	outdated bool
	readAt   time.Time
	// failed reports that the last read did. Jobs then wait, since they cannot be counted.
	failed bool
}

func (m *meter) read(ctx context.Context, from wpdb.Reader) (err error) {
	switch m.key.kind {
	case handlerMeter:
		err = m.window.sync(ctx, from)
	case groupMeter:
		m.load, err = from.GroupLoad(ctx, m.key.name)
	case queueMeter:
		m.load, err = from.QueueLoad(ctx, m.key.name)
	}
	m.noteRead(err)
	return err
}

func (m *meter) noteRead(err error) {
	m.readAt, m.outdated, m.failed = time.Now(), false, err != nil
}

func (m *meter) worthKeeping() bool {
	switch {
	case m.wanted || m.ours > 0:
		return true
	case m.window != nil:
		holdsPlaces := m.window.free() < m.window.limit.Max-m.running()
		return holdsPlaces || time.Since(m.readAt) <= meterLifetime
	default:
		return m.load.Jobs > 0 && !m.outdated && time.Since(m.readAt) <= meterLifetime
	}
}

func (m *meter) running() int {
	if m.window != nil {
		return len(m.window.running)
	}
	return m.load.Jobs
}

// hasRoom reports a rate limit with places to spare. Reading it can wait for Verify, which has to anyway.
func (m *meter) hasRoom() bool {
	return m.window != nil && !m.failed && m.window.free() > 0
}

// untilWorthReading is how long the meter's count can be trusted not to have fallen.
func (m *meter) untilWorthReading() time.Duration {
	switch {
	case m.outdated:
		return 0
	case m.failed:
		return failureRest - time.Since(m.readAt)
	case m.running() > m.ours:
		return othersInterval - time.Since(m.readAt)
	default:
		return quietInterval - time.Since(m.readAt)
	}
}

// start counts a job that has been claimed.
func (m *meter) start(id, cost int64) {
	m.ours++
	if m.window != nil {
		m.window.running = append(m.window.running, id)
	}
	m.load.Jobs++
	m.load.Cost += cost
}
