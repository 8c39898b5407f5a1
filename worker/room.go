package worker

import "time"

// The bounds on jobs that are claimed ahead of a free slot. Claiming ahead is what makes batches,
// and the bounds keep such a job from waiting long for us when another worker could run it.
const (
	// aheadTime is the work that may wait for each slot that is running quick jobs.
	aheadTime  = 50 * time.Millisecond
	aheadJobs  = 512
	aheadBytes = 4 << 20
	// aheadPatience is when a job that still waits is handed back, because the ones before it turned out slow.
	aheadPatience = 250 * time.Millisecond
	// claimTime is about how long a claim takes to come to its admission. A job that is quicker will have freed its slot by then.
	claimTime = 10 * time.Millisecond
	// largestBatch keeps the id lists of a claim or a write below the length at which MariaDB turns them into joins.
	largestBatch = 900
)

// room is how much more a worker may claim.
type room struct {
	idle int
	// freeing is how many more slots will likely be idle when the claim admits its jobs.
	freeing    int
	aheadJobs  int
	aheadTime  time.Duration
	aheadBytes int64
}

// take uses up room for one job, if there is enough.
func (r *room) take(job forecast) bool {
	if r.idle > 0 {
		r.idle--
		if job.duration == 0 {
			r.aheadTime -= aheadTime
		}
		return true
	}
	r.freeing = max(r.freeing-1, 0)
	if r.aheadJobs == 0 || job.duration > r.aheadTime || job.bytes > r.aheadBytes {
		return false
	}
	r.aheadJobs--
	r.aheadTime -= job.duration
	r.aheadBytes -= job.bytes
	return true
}
