package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// taker is offered the due jobs, in order.
type taker interface {
	// offer takes the job, steps over it for the need that it returns, or is done for this round.
	offer(lane rows.Lane, job *rows.Pending) (unmet *rows.Need, done bool)
	// meets reports whether a need that was unmet could be met now.
	meets(need lack) bool
	// appetite is how many more jobs it is likely to take. Zero ends the walk.
	appetite() int
}

const (
	longestPage = 8192
	// longestWalk is how many jobs one round may read, so that a long walk delays nothing else.
	// It doubles while rounds use it up, or jobs at the front that keep coming free would starve those behind them.
	longestWalk   = 16384
	mostDoublings = 6
	// After alikeJobs in a row that wait for the same thing, the database looks for the end of their run,
	// among the next longestSkip ids. That costs about as much as reading sweepJobs.
	alikeJobs   = 256
	longestSkip = 16384
	// A claim that loses crowdedJobs to other workers makes the walks of the next crowdedTime look past their claims first.
	// Fewer jobs cost less to read in vain than that look does.
	crowdedJobs = 32
	crowdedTime = 2 * time.Second
)

// walk offers jobs to t, and reports whether it came to the end of them.
func (b *backlog) walk(ctx context.Context, t taker) (exhausted bool, err error) {
	order := slices.SortedFunc(maps.Keys(b.lanes), func(a, b rows.Lane) int {
		return cmp.Or(a.Queue-b.Queue, b.Priority-a.Priority)
	})
	cutShort := b.cutShort
	allowance := longestWalk << min(cutShort, mostDoublings)
	b.cutShort = 0
	for _, key := range order {
		exhausted, err := b.walkLane(ctx, key, t, &allowance)
		b.lanes[key].compact()
		if !exhausted {
			if allowance <= 0 {
				b.cutShort = cutShort + 1
			}
			return false, err
		}
	}
	return true, nil
}

func (b *backlog) walkLane(ctx context.Context, key rows.Lane, t taker, allowance *int) (exhausted bool, err error) {
	l := b.lanes[key]
	steppedOver := 0
	for i := 0; i < len(l.spans); {
		if l.spans[i].dueAt > b.survey.Now && !slices.ContainsFunc(l.spans[i].unmet, t.meets) {
			i, steppedOver = i+1, 0
			continue
		}
		if t.appetite() == 0 || *allowance <= 0 {
			return false, nil
		}
		l.joinDue(i, b.survey.Now)
		old := l.spans[i]
		// Jobs that cannot run come in long runs, so pages grow with them.
		size := min(t.appetite()+1+3*steppedOver, longestPage)
		found, err := b.scan(ctx, key, l.after(i), old, size)
		if err != nil {
			return false, err
		}
		read := offerPage(key, found, t, b.survey.Now)
		*allowance -= len(found)
		steppedOver += read.steppedOver()

		if read.offered < len(found) {
			l.cover(i, read.offered, read.spans)
			return false, nil
		}
		covered := len(found)
		if len(found) < size {
			read.spans = append(read.spans, emptySpan(old.through))
		} else if read.endsAlike(found) && read.last.through < old.through {
			skipped, err := b.skipAlike(ctx, key, found[len(found)-1], read.last, old.through)
			if err != nil {
				return false, err
			}
			read.spans, covered = append(read.spans, skipped), covered+skipped.jobs
			if skipped.jobs > alikeJobs {
				// The next page is just long enough to earn another skip.
				steppedOver, *allowance = alikeJobs/2, *allowance-sweepJobs
			}
		}
		i = l.cover(i, covered, read.spans)
	}
	return true, nil
}

// scan reads a page of a span. Jobs that another worker is claiming look pending until it commits.
func (b *backlog) scan(ctx context.Context, key rows.Lane, after int64, s span, size int) (found []rows.Pending, err error) {
	if size >= crowdedJobs && s.through-after >= crowdedJobs && time.Since(b.crowdedAt) < crowdedTime {
		if after, err = b.source.SkipTaken(ctx, key, after, s.through); err != nil {
			return nil, err
		}
	}
	return b.source.Scan(ctx, key, after, s.through, size)
}

// skipAlike returns the span of the jobs that follow a job and wait as its own span says. It counts every id in the range as one.
func (b *backlog) skipAlike(ctx context.Context, key rows.Lane, job rows.Pending, s span, limit int64) (span, error) {
	if byName := (rows.Need{Handler: job.Need.Handler}); slices.Contains(s.unmet, unique.Make(byName)) {
		job.Need = byName // and the database has less to compare
	}
	through, err := b.source.SkipAlike(ctx, key, job, b.survey.Now, min(job.ID+longestSkip, limit))
	s.through, s.jobs, s.newest = through, int(through-job.ID), min(through, b.survey.Newest[key])
	return s, err
}

// noteLost takes the number of picks that a claim found taken.
func (b *backlog) noteLost(picks int) {
	if picks >= crowdedJobs {
		b.crowdedAt = time.Now()
	}
}
