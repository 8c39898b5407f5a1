package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/queue"
)

// span is the time that a chart covers.
type span struct {
	steps       int
	stepSeconds int64
}

var spans = map[string]span{"5m": {60, 5}, "1h": {60, 60}, "24h": {72, 1200}}

const (
	// settleSeconds is how long a log row is given to be committed, since each second is read only once.
	settleSeconds = 2
	// readingTime is how long one request works on a chart. The next goes on from there.
	readingTime = 400 * time.Millisecond
)

type history struct {
	Step   int64   `json:"step"`
	Points []point `json:"points"`
}

type point struct {
	At          int64 `json:"at"`
	Completed   int64 `json:"completed"`
	Failed      int64 `json:"failed"`
	Starts      int64 `json:"starts"`
	Waited      int64 `json:"waited"`
	LongestWait int64 `json:"longestWait"`
	// Read is false for a point that is left to a later request.
	Read bool `json:"read"`
}

func (d *dashboard) history(r *http.Request) (any, error) {
	cached, found := d.histories[r.PathValue("span")]
	if !found {
		return nil, refuse(http.StatusNotFound, "The charts cover 5m, 1h or 24h.")
	}
	return cached.get(r.Context())
}

// timeline remembers what it has read of the log, so that a refresh costs only the seconds since the last.
type timeline struct {
	store *queue.Store
	span
	// known has the steps by their first second.
	known map[int64]step
}

type step struct {
	admin.Traffic
	secondsRead int64
}

func (t *timeline) read(ctx context.Context) (history, error) {
	clock, err := admin.ReadClock(ctx, t.store.DB)
	if err != nil {
		return history{}, err
	}
	settled := clock.Now - settleSeconds
	newest := (settled - 1) / t.stepSeconds * t.stepSeconds
	stopAt := time.Now().Add(readingTime)
	result := history{Step: t.stepSeconds}
	for i := range int64(t.steps) {
		at := newest - i*t.stepSeconds
		s := t.known[at]
		from, to := at+s.secondsRead, min(at+t.stepSeconds, settled)
		if from < to && time.Now().Before(stopAt) {
			traffic, err := admin.MeasureTraffic(ctx, t.store.DB, from, to)
			if err != nil {
				return history{}, err
			}
			s.Add(traffic)
			s.secondsRead = to - at
			t.known[at] = s
		}
		result.Points = append(result.Points, point{at, s.Completed, s.Failed, s.Starts, s.Waited, s.LongestWait, at+s.secondsRead >= to})
	}
	slices.Reverse(result.Points)
	for at := range t.known {
		if at < result.Points[0].At || at > newest {
			delete(t.known, at)
		}
	}
	return result, nil
}
