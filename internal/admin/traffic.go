package admin

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Traffic is what the log says of a stretch of time.
type Traffic struct {
	// Failed counts attempts, whether or not their jobs were buried.
	Completed, Failed int64
	// Starts is how many attempts were measured, or are stood for by a sample. Waited is the sum of their seconds from due to started.
	Starts, Waited, LongestWait int64
}

// Add extends t by another stretch.
func (t *Traffic) Add(other Traffic) {
	t.Completed += other.Completed
	t.Failed += other.Failed
	t.Starts += other.Starts
	t.Waited += other.Waited
	t.LongestWait = max(t.LongestWait, other.LongestWait)
}

const (
	// trafficRows is the most log rows of a stretch of time that are read one by one.
	trafficRows = 1000
	// waitSample is about the most starts of a stretch whose waits are measured.
	waitSample = 5000
)

// MeasureTraffic sums up the log from one Unix second to just before another.
//
// Beyond trafficRows it counts in the index of events alone.
// That takes a range of ids for a range of times, which can move a few rows into a neighbouring stretch.
func MeasureTraffic(ctx context.Context, db *database.DB, from, to int64) (traffic Traffic, err error) {
	logs := db.Table("logs")
	stretch := ` FROM ` + logs + ` FORCE INDEX (idx_created) WHERE created_at >= FROM_UNIXTIME(?) AND created_at < FROM_UNIXTIME(?)`
	var read, firstID, lastID, started int64
	err = db.Pool().QueryRowContext(ctx, `SELECT COUNT(*), IFNULL(MIN(id), 0), IFNULL(MAX(id), 0),
			IFNULL(SUM(event = 'started'), 0), IFNULL(SUM(event = 'completed'), 0), IFNULL(SUM(event IN ('failed', 'buried')), 0)
		FROM (SELECT id, event`+stretch+` ORDER BY created_at LIMIT ?) log`, from, to, trafficRows).
		Scan(&read, &firstID, &lastID, &started, &traffic.Completed, &traffic.Failed)

	events := ` FROM ` + logs + ` FORCE INDEX (idx_event) WHERE id BETWEEN ? AND ? AND event `
	if err == nil && read == trafficRows {
		err = db.Pool().GetContext(ctx, &lastID, `SELECT IFNULL((SELECT id`+stretch+` ORDER BY created_at DESC, id DESC LIMIT 1), 0)`, from, to)
	}
	if err == nil && read == trafficRows && lastID > firstID {
		count := `(SELECT COUNT(*)` + events
		err = db.Pool().QueryRowContext(ctx, `SELECT `+count+`= 'started'), `+count+`= 'completed'), `+count+`IN ('failed', 'buried'))`,
			firstID, lastID, firstID, lastID, firstID, lastID).Scan(&started, &traffic.Completed, &traffic.Failed)
	}
	if err != nil || started == 0 {
		return traffic, database.Wrap(err, "sum up the log")
	}

	// The sample is spread over the stretch, since a burst's first jobs wait least. Each of its starts stands for several.
	weight := (started-1)/waitSample + 1
	// A retry moves available_at, so only the wait of a job's latest attempt is known.
	waited := `UNIX_TIMESTAMP(log.created_at) - GREATEST(` + schema.DueSince + `, UNIX_TIMESTAMP(job.created_at))`
	err = db.Pool().QueryRowContext(ctx, `SELECT STRAIGHT_JOIN COUNT(*), IFNULL(SUM(`+waited+`), 0), IFNULL(MAX(`+waited+`), 0)
		FROM (SELECT id`+events+`= 'started' AND CRC32(id) % ? = 0 LIMIT ?) sample JOIN `+logs+` log FORCE INDEX (PRIMARY) ON log.id = sample.id
		JOIN `+db.Table("jobs")+` job FORCE INDEX (PRIMARY) ON job.id = log.job_id AND job.attempts = log.attempt AND job.status <> 'pending'
		WHERE log.created_at >= FROM_UNIXTIME(?) AND log.created_at < FROM_UNIXTIME(?) AND `+waited+` >= 0`,
		firstID, lastID, weight, 2*waitSample, from, to).Scan(&traffic.Starts, &traffic.Waited, &traffic.LongestWait)
	traffic.Starts, traffic.Waited = weight*traffic.Starts, weight*traffic.Waited
	return traffic, database.Wrap(err, "measure the waits")
}
