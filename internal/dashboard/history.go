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
	// settleSeconds is how long most log rows take to be committed, and lateSeconds how long one can that waits for a lock.
	settleSeconds, lateSeconds = 2, 60
	// cheapStep is how many attempts a step may have to be read again at each refresh, until no row of it can be late.
	cheapStep = 500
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

// timeline remembers what it has read of the log, so that a refresh costs only the latest steps.
type timeline struct {
	store *queue.Store
	span
	// known has the steps by their first second.
	known map[int64]step
	// isWhole reports that the last reading left no step to a later one.
	isWhole bool
}

type step struct {
	admin.Traffic
	secondsRead int64
	// isFinal reports that it was read whole when none of its rows could be late any more.
	isFinal bool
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
		s, isOver := t.known[at], at+t.stepSeconds+lateSeconds <= clock.Now
		mayRead := time.Now().Before(stopAt)
		// Steps that were never read come first, or a slow database would never get to them.
		if mayRead && !s.isFinal && (s.secondsRead == 0 || t.isWhole) && (isOver || s.Completed+s.Failed < cheapStep) {
			s = step{isFinal: isOver}
		}
		from, to := at+s.secondsRead, min(at+t.stepSeconds, settled)
		if from < to && mayRead {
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
	t.isWhole = !slices.ContainsFunc(result.Points, func(p point) bool { return !p.Read })
	for at := range t.known {
		if at < result.Points[0].At || at > newest {
			delete(t.known, at)
		}
	}
	return result, nil
}
