package admission

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

const (
	// othersInterval is how often a full meter is read while other workers' jobs hold it, since they may end at any time.
	othersInterval = 50 * time.Millisecond
	// quietInterval is how often it is read otherwise, when only a change to the tables themselves could free it early.
	quietInterval = 3 * time.Second
	// rulesMaxAge is how soon a limit that was set elsewhere is obeyed here, and a count that could not be read is tried again.
	rulesMaxAge = time.Second
	// meterLifetime is how long a busy meter is kept while no job asks for it.
	// Loading a window again costs a row for each place, and finding a group full costs a claim.
	meterLifetime = time.Minute
)

// counter is what a rule counts.
type counter interface {
	// read takes the count from the tables. Under the fleet's lock it is exact.
	read(ctx context.Context, from database.Reader) error
	// running is how many running jobs it counts.
	running() int
	// add counts a job that this worker has claimed.
	add(id, cost int64)
}

// expiring is a counter in which finished jobs keep their places for a time.
type expiring interface {
	// expiry reports whether any does, and how long it is until a place is free if the running jobs succeed at once.
	expiry() (takesPlaces bool, freesIn time.Duration)
}

// bulk is a counter that is cheaper to read together with all others of its kind, outside the fleet's lock.
type bulk interface {
	readAll(ctx context.Context, a *Admission)
}

// meter is a counter, and what decides when it is read.
type meter struct {
	counter
	// reserved is what the jobs picked in this round would add.
	reserved Load
	// ours is the number of this worker's jobs that are running.
	ours int
	// wanted reports that a job had to wait for the meter in this round.
	wanted bool
	// outdated reports that a job of ours has ended since the meter was read.
	outdated bool
	readAt   time.Time
	// failed reports that the last read did. Jobs then wait, since they cannot be counted.
	failed bool
}

// meterOf returns the meter with a key, whose type must be the rule's own, and makes its counter if it is new.
func meterOf[C counter](a *Admission, key any, newCounter func() C) (*meter, C) {
	m := a.meters[key]
	if m == nil {
		m = &meter{counter: newCounter()}
		a.meters[key] = m
	}
	return m, m.counter.(C)
}

func (m *meter) outlastsJobs() bool {
	_, expires := m.counter.(expiring)
	return expires
}

func (m *meter) worthKeeping() bool {
	recent := time.Since(m.readAt) <= meterLifetime
	if m.wanted || m.ours > 0 {
		return true
	}
	if counter, expires := m.counter.(expiring); expires {
		takesPlaces, _ := counter.expiry()
		return takesPlaces || recent
	}
	return m.running() > 0 && !m.outdated && recent
}

// worthReading leaves a meter with places to spare to Verify, which has to read it anyway.
func (m *meter) worthReading() bool {
	if m.wanted {
		return m.trustedFor() <= 0
	}
	if counter, expires := m.counter.(expiring); expires && m.outdated && !m.failed {
		_, freesIn := counter.expiry()
		return freesIn > 0
	}
	return m.outdated
}

// trustedFor is how much longer the count can be trusted not to have fallen, but by expiry.
func (m *meter) trustedFor() time.Duration {
	switch {
	case m.outdated:
		return 0
	case m.failed:
		return rulesMaxAge - time.Since(m.readAt)
	case m.running() > m.ours:
		return othersInterval - time.Since(m.readAt)
	default:
		return quietInterval - time.Since(m.readAt)
	}
}

// load is the part of a counter that sums up the running jobs of a queue, a group or a line.
type load struct {
	Load
	name string
}

func (l *load) running() int { return l.Jobs + int(min(l.Holder, 1)) }

func (l *load) add(_, cost int64) {
	l.Jobs++
	l.Cost += cost
}

// Load is what is running in one concurrency group or queue.
type Load struct {
	Jobs int   `db:"jobs"`
	Cost int64 `db:"cost"`
	// Holder is a worker that has further jobs there, whose handlers have returned, or 0.
	Holder int64 `db:"holder"`
}

func readLoad(ctx context.Context, db database.Reader, index, column, name string) (Load, error) {
	var load Load
	err := sqlx.GetContext(ctx, db.Querier(), &load, `SELECT `+loadsBy(db, index)+` AND `+column+` = ?`, name)
	return load, database.Wrap(err, "count the running jobs of %s", name)
}

// loadsBy is a query for the fields of Load, from its columns to its first condition.
func loadsBy(db database.Reader, index string) string {
	return `COUNT(*) - COUNT(claim.worker_id) AS jobs, IFNULL(SUM(IF(claim.worker_id IS NULL, cost_units, 0)), 0) AS cost, IFNULL(MAX(claim.worker_id), 0) AS holder
		FROM ` + db.Table("jobs") + ` job FORCE INDEX (` + index + `) LEFT JOIN ` + db.Table("worker_claims") + ` claim FORCE INDEX (PRIMARY)
			ON ` + schema.SameJob + ` AND claim.attempt = job.attempts AND claim.worker_id <> 0 AND claim.returned
		WHERE status = 'processing'`
}
