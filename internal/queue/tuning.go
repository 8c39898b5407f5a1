package queue

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// Claiming and recording.
const (
	// pollInterval is how often an idle worker looks for jobs, with one query. It sets the time to pick up a job.
	pollInterval = 60 * time.Millisecond
	// linger is how long a result waits for others to share its transaction, and about how long a claim backs off from a busy lock.
	linger = 5 * time.Millisecond
	// backlogLinger takes its place while more jobs are waiting, or those of 25 ms would each have a transaction.
	backlogLinger = 50 * time.Millisecond
	// batchJobs is the most jobs in one claim or one write. The claiming stops when two such writes are outstanding.
	batchJobs = database.LongestList
	// claimBytes is where a claim stops reading payloads, so that its time does not grow with their size.
	claimBytes = 4 << 20
	// A job with more than largePayload is stepped over while this worker holds largePayloads in such jobs.
	largePayload  = 1 << 20
	largePayloads = 64 << 20
	// serialRereads is how many blocked jobs a worker with one slot reads again before each job, in case a handler changed one.
	serialRereads = 200
)

// Quotas.
const (
	// The charges of pending jobs are remembered for chargesMaxAge, and for mostCharges jobs, which take about 40 MB.
	chargesMaxAge = 5 * time.Minute
	mostCharges   = 250_000
	// quotaPrefetchPace is the longest that a handler under a quota may take and still be claimed ahead.
	quotaPrefetchPace = time.Millisecond
)

// PHP.
const (
	// describePatience is how long a claim waits for a handler's first description before it steps over the handler's jobs.
	// A worker with one slot waits longer, to keep the order.
	describePatience       = 250 * time.Millisecond
	serialDescribePatience = 10 * time.Second
	// siteBackoff is how long PHP is left alone after it has failed to start, or to run a callback or a task of the plugin's.
	siteBackoff = 2 * time.Second
	// callbackTries bounds the runs of a callback that loses its database connection each time.
	callbackTries = 5
)

// Upkeep and faults.
const (
	// lookInterval is how often one query looks for each of due schedules, callbacks that others left, and new Go handlers.
	lookInterval = time.Second
	// staleInterval is how often the claims of the plugin's dead workers, and those that a restore left, are looked for.
	// Our dead workers are at each heartbeat.
	staleInterval = 10 * time.Second
	tidyInterval  = time.Minute
	// patience is how long the database may fail or keep silent. After that a query is given up, the worker
	// is not ready, flush ends, and a problem that lasts is logged again.
	patience = 30 * time.Second
	// abortGrace is how long a write that is worth finishing goes on after an abort.
	abortGrace = time.Second
	// longestBackoff is about the longest pause between two tries while it fails.
	longestBackoff = 2 * time.Second
	// retryInterval is how soon a heartbeat is sent again after one has failed.
	retryInterval = 250 * time.Millisecond
	// mostRefusals is how many results in a row may be refused before the fault is the database's, and not each job's.
	mostRefusals = 10
	// isolationWait is how long other jobs are held back so that the worker may empty for one that has to run alone.
	// It doubles each time that it does not, and they have the worker again for isolationBackoff.
	isolationWait    = 10 * time.Second
	isolationBackoff = time.Minute
)
