package backlog

import (
	"slices"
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

// offerPage offers jobs until the picker is full.
func offerPage(found []rows.Stored, picker Picker, now int64) (p page) {
	readAt := time.Now()
	picker.Preview(found)
	for ; p.offered < len(found); p.offered++ {
		job := &found[p.offered]
		one := span{through: job.ID, jobs: 1, newest: job.ID, dueAt: never, readAt: readAt}
		skippable := true
		if job.DueAt > now {
			one.dueAt = job.DueAt
		} else if job.Dependent {
			one.dependent = true
		} else if unmet, full := picker.Offer(job); full {
			break
		} else if unmet != nil {
			one.unmet, skippable = []wait{{unique.Make(*unmet), job.ID, job.ID}}, !unmet.HidesInPayload() // SkipAlike sees none
		} else {
			one.jobs, one.newest = 0, 0
		}

		if n := len(p.spans) - 1; n >= 0 && p.spans[n].jobs < spanJobs {
			p.spans[n].absorb(one)
		} else {
			p.spans = append(p.spans, one)
			one.unmet = slices.Clone(one.unmet) // for last, since absorb changes that of the span
		}
		p.last = one
		switch {
		case one.jobs == 0 || !skippable:
			p.alike = 0
		case p.offered > 0 && job.Need != found[p.offered-1].Need:
			p.alike = 1
		default:
			p.alike++
		}
	}
	return p
}

// endsAlike reports that the page ends in a long run of such jobs, with few other rows between them.
func (p *page) endsAlike(found []rows.Stored) bool {
	return p.alike >= spanJobs && p.last.through-found[p.offered-spanJobs].ID <= 4*spanJobs
}
