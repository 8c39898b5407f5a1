package rows

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// BuriedByHand is the error of a job that an operator has buried, in the plugin's words.
const BuriedByHand = "Manually buried via CLI."

// Event is something that happens to a claimed job.
type Event int

// The events. All but the first two end the claim.
const (
	Started Event = iota
	// Returned is for a PHP job whose result waits for the end of its process.
	Returned
	Completed
	Retried
	Buried
	Snoozed
	HandedBack
	// LeftToEngine writes nothing: the plugin has.
	LeftToEngine
	// Dropped writes nothing either, because the database refuses it. The row is left to stale recovery.
	Dropped
	// StaleRetried and StaleBuried are for the job of a worker that has died.
	StaleRetried
	StaleBuried
)

// EndsClaim reports whether the event is a result.
func (e Event) EndsClaim() bool {
	return e != Started && e != Returned
}

// ChangesJob reports whether the event is written to the job's row.
func (e Event) ChangesJob() bool {
	return e.EndsClaim() && e != LeftToEngine && e != Dropped
}

// EndsJob reports whether the job is not to run again after the event.
func (e Event) EndsJob() bool {
	return e == Completed || e == Buried || e == StaleBuried
}

// Entry is an event that is waiting to be written: a finished job, or the start of one.
type Entry struct {
	Event Event
	Job   *attempt.Job
	attempt.Result
	Duration time.Duration
	// Limited asks for the exact time of a completion to be kept, for the handler's rate limit.
	Limited bool
	// Charges end with the claim. They are given back unless the handler Began.
	Charges []Charge
	Began   bool
	// Unique reports that the job has a payload_hash.
	Unique bool
	// OwesBurial asks for a callback that runs the hooks of a buried job.
	OwesBurial bool
	// Unchallenged reports that the job's worker has been heard from ever since the claim.
	Unchallenged bool

	// The rest is set by the write. Applied reports that the row still showed the claim.
	Applied bool
	// Callbacks are owed because of this entry, in this order.
	Callbacks []attempt.Callback
}

// Write is a batch of entries that is written in one transaction, and exactly once however often it is tried.
type Write struct {
	Entries []*Entry
	// CallbacksFor is the worker for which the callbacks that the entries give rise to are reserved, or 0.
	CallbacksFor int64
	// HasBurialListener has burials stored, whatever the fleet has been told of the site.
	HasBurialListener bool
	// DeadWorker, if set, is whose jobs are being recovered. Nothing is written if it has reported back.
	DeadWorker int64
	// StaleAfter, if set, leaves alone the jobs whose reserved_at has been refreshed within it.
	StaleAfter *time.Duration

	// Webhooks are the URLs of each event at the time of the write.
	Webhooks map[string][]string
	// Unconfirmed is set while it is unknown whether a commit took effect.
	Unconfirmed bool
	// FirstLogID is the first log row of that commit, if it had any.
	FirstLogID int64
}
