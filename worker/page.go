package worker

import (
	"time"
	"unique"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// page is what came of offering the jobs of one scan.
type page struct {
	// lane has the spans that cover the offered jobs.
	lane
	offered int
	// last is the span of the last offered job alone.
	last span
	// alike is how many jobs at the end were stepped over and have the same need. Their reasons may differ; SkipAlike checks those.
	alike int
}

// offerPage offers jobs until t is done.
func offerPage(key rows.Lane, found []rows.Pending, t taker, now int64) (p page) {
	readAt := time.Now()
	for ; p.offered < len(found); p.offered++ {
		job := &found[p.offered]
		one := span{through: job.ID, jobs: 1, newest: job.ID, dueAt: never, readAt: readAt}
		if job.DueAt > now {
			one.dueAt = job.DueAt
		} else if job.Blocked {
			one.blocked = true
		} else if unmet, done := t.offer(key, job); done {
			break
		} else if unmet != nil {
			one.unmet = []lack{unique.Make(*unmet)}
		} else {
			one.jobs, one.newest = 0, 0
		}

		if n := len(p.spans) - 1; n >= 0 && p.spans[n].jobs < spanJobs {
			p.spans[n].absorb(one)
		} else {
			p.spans = append(p.spans, one)
		}
		if one.jobs == 0 || (p.offered > 0 && job.Need != found[p.offered-1].Need) {
			p.alike = 0
		}
		p.last, p.alike = one, p.alike+one.jobs
	}
	return p
}

// endsAlike reports that the page ends in a long run of such jobs, with few other rows between them.
func (p *page) endsAlike(found []rows.Pending) bool {
	return p.alike >= alikeJobs && p.last.through-found[p.offered-alikeJobs].ID <= 4*alikeJobs
}
