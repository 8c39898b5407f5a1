package admission

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// history is where a window learns what a handler has done.
type history interface {
	Activity(ctx context.Context, ask ActivityQuery) (Activity, error)
	NthNewestLog(ctx context.Context, handler string, n int) (int64, error)
	Completions(ctx context.Context, handler string, window time.Duration, below int64, most int, visit func(LogRow)) error
}

const (
	// overlap is how many known log rows are read again. They show that the table is still the one we knew,
	// and among them appear the rows that the plugin's workers committed out of order.
	overlap = 32
	// longestTail is how many new rows are worth reading. Beyond it, starting over is cheaper.
	longestTail = 4096
)

// window counts the places that a handler's runs hold. It follows the logs table from where it last
// looked, so a check costs the same whatever the history and however many places there are.
//
// Rows are dated by their age, which the database works out, so no worker's clock is compared with another's.
type window struct {
	handler string
	limit   policy.Limit
	clock   func() time.Duration

	loaded  bool
	ledger  ledger
	running []int64
	recent  []LogRow // the newest known rows, by id
	// early are rows that a load found for jobs which were running, and that would else be found a second time.
	early []int64
}

// free returns the places that were free at the last sync, plus those that time has freed since.
func (w *window) free() int {
	return w.limit.Max - len(w.running) - w.ledger.count(w.clock())
}

// completed returns the places that completed runs hold.
func (w *window) completed() int {
	return min(w.ledger.count(w.clock()), w.limit.Max)
}

// wait returns how long it takes for a place to free, if that many running jobs succeed at once.
func (w *window) wait(running int) time.Duration {
	if running >= w.limit.Max {
		return w.limit.Window
	}
	now := w.clock()
	return min(w.ledger.whenFewerThan(w.limit.Max-running, now)-now, w.limit.Window)
}

// sync brings the count up to date.
//
// A result that commits late can have a log id below rows that we have passed. But its job was running
// when we passed them, because the job's row changes in the same commit. So those jobs are looked up by id.
func (w *window) sync(ctx context.Context, from history) error {
	if !w.loaded {
		return w.load(ctx, from)
	}
	ask := ActivityQuery{Handler: w.handler, Most: longestTail, WereRunning: w.running}
	if len(w.recent) >= overlap {
		ask.FromID = w.recent[0].ID
	}
	activity, err := from.Activity(ctx, ask)
	if err != nil {
		return err
	}
	if len(activity.Logs) >= longestTail || !w.recognises(activity.Logs) {
		return w.load(ctx, from)
	}
	w.absorb(activity, ask.FromID)
	return nil
}

// recognises reports whether the known rows are all still there: not purged, truncated or replaced from a dump.
func (w *window) recognises(logs []LogRow) bool {
	for _, known := range w.recent {
		i, found := findLog(logs, known.ID)
		if !found || logs[i].Stamp != known.Stamp || logs[i].JobID != known.JobID {
			return false
		}
	}
	return true
}

func (w *window) absorb(activity Activity, fromID int64) {
	slices.Sort(activity.Running)
	now := w.clock()
	for _, log := range activity.Logs {
		_, known := findLog(w.recent, log.ID)
		_, stillRunning := slices.BinarySearch(activity.Running, log.JobID)
		fromAnEarlierRun := log.ID < fromID && stillRunning
		if log.Completed && !known && !slices.Contains(w.early, log.ID) && !fromAnEarlierRun {
			w.takePlace(log, now)
		}
	}
	tail, _ := findLog(activity.Logs, fromID)
	w.recent = slices.Clone(activity.Logs[max(tail, len(activity.Logs)-overlap):])
	w.running = activity.Running
}

// takePlace gives a completed run its place. A row that we can see is not from the future, whatever its age says.
func (w *window) takePlace(log LogRow, now time.Duration) {
	if log.Age < w.limit.Window {
		w.ledger.add(now-max(log.Age, 0), w.limit.Window)
	}
}

// load starts over. Only the newest Max completions are read, since older ones cannot decide anything.
func (w *window) load(ctx context.Context, from history) error {
	w.loaded, w.ledger, w.running, w.recent, w.early = false, ledger{}, nil, nil, nil
	var activity Activity
	var fromID int64
	for first := true; first || len(activity.Logs) >= longestTail; first = false {
		var err error
		if fromID, err = from.NthNewestLog(ctx, w.handler, overlap); err != nil {
			return err
		}
		if activity, err = from.Activity(ctx, ActivityQuery{Handler: w.handler, FromID: fromID, Most: longestTail}); err != nil {
			return err
		}
	}
	w.absorb(activity, fromID)
	if fromID > 0 {
		err := from.Completions(ctx, w.handler, w.limit.Window, fromID, w.limit.Max, func(log LogRow) {
			w.takePlace(log, w.clock())
			if _, running := slices.BinarySearch(w.running, log.JobID); running {
				w.early = append(w.early, log.ID)
			}
		})
		if err != nil {
			return err
		}
	}
	w.loaded = true
	return nil
}

func findLog(logs []LogRow, id int64) (int, bool) {
	return slices.BinarySearchFunc(logs, id, func(log LogRow, id int64) int { return int(log.ID - id) })
}

// LogRow is a log row of a limited handler.
type LogRow struct {
	ID        int64
	JobID     int64
	Completed bool
	// Stamp is created_at as a number. With ID it tells a row from one that took its id after a truncation.
	Stamp int64
	// Age is the least time that can have passed since a completed row was written. It is negative
	// within the second of a row whose exact time is not known.
	Age time.Duration
}

// ActivityQuery asks what a handler's jobs have done since the last look.
type ActivityQuery struct {
	Handler string
	// FromID is the first log row wanted; at most Most are returned.
	FromID int64
	Most   int
	// WereRunning are jobs whose completed rows are wanted even from below FromID.
	WereRunning []int64
}

// Activity is one consistent view of a handler's running jobs and newest log rows.
type Activity struct {
	Running []int64
	Logs    []LogRow // by id
}

// ledger holds the moments at which completed runs give up their places.
type ledger struct {
	releases []release // by time
	taken    int
}

type release struct {
	at     time.Duration
	places int
}

// ledgerSteps bounds a ledger's memory: moments are rounded up to this fraction of the window.
const ledgerSteps = 1 << 14

// add notes a run that completed no later than at.
func (l *ledger) add(at, window time.Duration) {
	step := max(window/ledgerSteps, 1)
	at = (at + window + step) / step * step
	i, found := slices.BinarySearchFunc(l.releases, at, func(r release, at time.Duration) int { return int(r.at - at) })
	if !found {
		l.releases = slices.Insert(l.releases, i, release{at: at})
	}
	l.releases[i].places++
	l.taken++
}

// count returns the places that are held at now.
func (l *ledger) count(now time.Duration) int {
	for len(l.releases) > 0 && l.releases[0].at <= now {
		l.taken -= l.releases[0].places
		l.releases = l.releases[1:]
	}
	return l.taken
}

// whenFewerThan returns the moment from which fewer than n places are held. n must be at least 1.
func (l *ledger) whenFewerThan(n int, now time.Duration) time.Duration {
	taken := l.count(now)
	for _, r := range l.releases {
		if taken < n {
			break
		}
		taken, now = taken-r.places, r.at
	}
	return now
}
