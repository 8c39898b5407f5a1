package backlog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Picker chooses among the due jobs, which it is offered in order.
type Picker interface {
	// Wants returns how many more jobs it is likely to take. Zero ends the walk.
	Wants() int
	// Preview shows the jobs that are about to be offered, so that it can learn more of them in one query.
	Preview(page []rows.Stored)
	// Offer takes the job, steps over it because of the need that it returns, or is full.
	Offer(job *rows.Stored) (unmet *rows.Need, full bool)
	// Meets reports whether a need that was unmet could be met now, and if not, for how long it need not be asked again.
	Meets(need rows.Need) (met bool, notFor time.Duration)
}

// walk is one pass over the lanes.
type walk struct {
	*Backlog
	picker Picker
	// left is how many more jobs it may read.
	left int
	// unmet are the needs that it has asked about, and that are not met, each with its until.
	unmet map[need]time.Duration
}

// Find offers jobs to the picker, and reports whether it came to the end of them.
func (b *Backlog) Find(ctx context.Context, picker Picker) (exhausted bool, err error) {
	w := &walk{Backlog: b, picker: picker, left: b.allowance, unmet: map[need]time.Duration{}}
	order := slices.SortedFunc(maps.Keys(b.lanes), func(a, b rows.Lane) int {
		return cmp.Or(a.Queue-b.Queue, b.Priority-a.Priority)
	})
	exhausted = true
	for i := 0; i < len(order) && exhausted; i++ {
		exhausted, err = w.readLane(ctx, order[i])
		b.lanes[order[i]].compact()
	}
	if exhausted || w.left > 0 {
		b.allowance = longestRead
	} else {
		b.allowance *= 2 // or jobs at the front that keep coming free would starve those behind them
	}
	return exhausted, err
}

// firstMet returns the index of the first wait that is over, or -1.
func (w *walk) firstMet(waits []wait) int {
	now := time.Since(w.createdAt)
	for i := range waits {
		if waits[i].until > now {
			continue
		}
		until, isUnmet := w.unmet[waits[i].need]
		if !isUnmet {
			met, notFor := w.picker.Meets(waits[i].need.Value())
			if met {
				return i
			}
			until = now + notFor
			w.unmet[waits[i].need] = until
		}
		waits[i].until = until
	}
	return -1
}

// readLane reads the spans in which a job may be runnable, a page at a time.
func (w *walk) readLane(ctx context.Context, key rows.Lane) (exhausted bool, err error) {
	l, now := w.lanes[key], w.survey.Now
	blocked, probe := 0, firstProbe
	for i := 0; i < len(l.spans); {
		met := -1
		if l.spans[i].dueAt > now {
			if met = w.firstMet(l.spans[i].unmet); met < 0 {
				i, blocked, probe = i+1, 0, firstProbe
				continue
			}
		}
		if w.picker.Wants() == 0 || w.left <= 0 {
			return false, nil
		}
		if met >= 0 && l.spans[i].unmet[met].first > l.after(i)+1 {
			l.splitAt(i, met)
			if i++; met > 0 {
				blocked, probe = 0, firstProbe
			}
		}
		l.joinDue(i, now)
		through := l.spans[i].through
		// Blocked jobs come in long runs, so pages grow with them.
		size := min(w.picker.Wants()+1+3*blocked, longestRead)
		if met >= 0 {
			size, probe = min(size, probe), min(4*probe, longestRead)
		}
		found, err := w.scan(ctx, key, l.after(i), through, size)
		if err != nil {
			return false, err
		}
		read := offerPage(found, w.picker, now)
		w.left, blocked = w.left-len(found), blocked+read.blockedJobs()

		covered := read.offered
		switch {
		case read.offered < len(found):
			l.cover(i, covered, read.spans)
			return false, nil
		case len(found) < size:
			read.spans = append(read.spans, emptySpan(through))
		case read.endsAlike(found) && read.last.through < through:
			skipped, err := w.skipAlike(ctx, found[len(found)-1], read.last, through)
			if err != nil {
				return false, err
			}
			read.spans, covered = append(read.spans, skipped), covered+skipped.jobs
			if skipped.jobs > spanJobs {
				// The next page is just long enough to earn another skip, which costs about as much as a sweep.
				blocked, w.left = spanJobs/2, w.left-sweepJobs
			}
		}
		i = l.cover(i, covered, read.spans)
	}
	return true, nil
}

// scan reads a page. Jobs that another worker is claiming look pending until it commits.
func (w *walk) scan(ctx context.Context, key rows.Lane, after, through int64, size int) (found []rows.Stored, err error) {
	if size >= contendedJobs && through-after >= contendedJobs && time.Since(w.contendedAt) < contendedTime {
		if after, err = w.table.SkipTaken(ctx, key, after, through); err != nil {
			return nil, err
		}
	}
	return w.table.Scan(ctx, key, after, through, size)
}

// skipAlike returns the span of the jobs that follow a job and wait as its own span says. It counts every id in the range as one.
func (w *walk) skipAlike(ctx context.Context, job rows.Stored, s span, limit int64) (span, error) {
	if byName := (rows.Need{Handler: job.Need.Handler}); len(s.unmet) > 0 && s.unmet[0].need.Value() == byName {
		job.Need = byName // and the database has less to compare
	}
	through, err := w.table.SkipAlike(ctx, job, w.survey.Now, min(job.ID+longestRead, limit))
	s.through, s.jobs, s.newest = through, int(through-job.ID), min(through, w.survey.Newest[job.Lane])
	if len(s.unmet) > 0 {
		s.unmet = []wait{{need: s.unmet[0].need, first: job.ID + 1, last: through}}
	}
	return s, err
}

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
			one.unmet = []wait{{need: unique.Make(*unmet), first: job.ID, last: job.ID}}
			skippable = !unmet.HidesInPayload() // SkipAlike sees none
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
