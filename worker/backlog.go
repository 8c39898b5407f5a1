package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// pendingJobs is where a backlog reads from.
type pendingJobs interface {
	Survey(ctx context.Context, last rows.Survey) (rows.Survey, error)
	Scan(ctx context.Context, lane rows.Lane, after, through int64, most int) ([]rows.Pending, error)
	SkipTaken(ctx context.Context, lane rows.Lane, after, through int64) (int64, error)
	Dependents(ctx context.Context, parents []int64) ([]int64, error)
}

// taker is offered the due jobs, in order.
type taker interface {
	// offer takes the job, steps over it for the need that it returns, or is done for this round.
	offer(lane rows.Lane, job *rows.Pending) (unmet *rows.Need, done bool)
	// meets reports whether a need that was unmet could be met now.
	meets(need rows.Need) bool
	// appetite is how many more jobs it is likely to take. Zero ends the walk.
	appetite() int
}

const (
	// sweepInterval is how often one span is read again for no known reason. That finds what others have
	// changed among the jobs that we passed: a retry, a hand-back, a finished parent, a late commit.
	sweepInterval = 250 * time.Millisecond
	longestPage   = 8192
	// longestWalk is how many jobs one round may read, so that a long walk delays nothing else.
	longestWalk = 16384
	// A claim that loses crowdedJobs to other workers makes the walks of the next crowdedTime look past their claims first.
	// Fewer jobs cost less to read in vain than that look does.
	crowdedJobs = 32
	crowdedTime = 2 * time.Second
)

// backlog finds runnable jobs in the plugin's order: queue, priority, id.
//
// It remembers ranges of jobs that could not run, and why, and skips them until the reason may have gone.
// So a claim costs the same however many delayed, blocked, limited or foreign jobs stand in front.
type backlog struct {
	source  pendingJobs
	lanes   map[rows.Lane]*lane
	survey  rows.Survey
	sweptAt time.Time
	// crowdedAt is when other workers last took many of our picks.
	crowdedAt time.Time
}

func newBacklog(source pendingJobs) *backlog {
	return &backlog{source: source, lanes: map[rows.Lane]*lane{}}
}

// look surveys the queues, and reports whether they hold any pending job.
func (b *backlog) look(ctx context.Context) (bool, error) {
	survey, err := b.source.Survey(ctx, b.survey)
	if err != nil {
		return false, err
	}
	b.survey = survey
	maps.DeleteFunc(b.lanes, func(key rows.Lane, _ *lane) bool { return survey.Newest[key] == 0 })
	for key, newest := range survey.Newest {
		if b.lanes[key] == nil {
			b.lanes[key] = &lane{}
		}
		b.lanes[key].reach(newest)
	}
	if time.Since(b.sweptAt) >= sweepInterval {
		b.sweep()
	}
	return len(b.lanes) > 0, nil
}

// sweep marks the span that has gone longest unread for what it costs to read.
func (b *backlog) sweep() {
	b.sweptAt = time.Now()
	var stalest *span
	var worst time.Duration
	for _, l := range b.lanes {
		for i := range l.spans {
			s := &l.spans[i]
			if neglect := b.sweptAt.Sub(s.readAt) / time.Duration(s.jobs+10); s.dueAt != atOnce && neglect >= worst {
				stalest, worst = s, neglect
			}
		}
	}
	if stalest != nil {
		stalest.dueAt = atOnce
	}
}

// walk offers jobs to t, and reports whether it came to the end of them.
func (b *backlog) walk(ctx context.Context, t taker) (exhausted bool, err error) {
	order := slices.SortedFunc(maps.Keys(b.lanes), func(a, b rows.Lane) int {
		return cmp.Or(a.Queue-b.Queue, b.Priority-a.Priority)
	})
	allowance := longestWalk
	for _, key := range order {
		exhausted, err := b.walkLane(ctx, key, t, &allowance)
		b.lanes[key].compact()
		if !exhausted {
			return false, err
		}
	}
	return true, nil
}

func (b *backlog) walkLane(ctx context.Context, key rows.Lane, t taker, allowance *int) (exhausted bool, err error) {
	l := b.lanes[key]
	steppedOver := 0
	for i := 0; i < len(l.spans); {
		old := l.spans[i]
		if old.dueAt > b.survey.Now && !slices.ContainsFunc(old.unmet, t.meets) {
			i++
			continue
		}
		if t.appetite() == 0 || *allowance <= 0 {
			return false, nil
		}
		// Jobs that cannot run come in long runs, so pages grow with them.
		page := min(t.appetite()+1+3*steppedOver, longestPage)
		found, err := b.scan(ctx, key, l.after(i), old, page)
		if err != nil {
			return false, err
		}
		*allowance -= len(found)

		read, offered := b.offerAll(key, found, t)
		for _, s := range read {
			steppedOver += s.jobs
		}
		if offered == len(found) && (len(found) < page || found[offered-1].ID == old.through) {
			read = append(read, emptySpan(old.through))
			l.spans = slices.Replace(l.spans, i, i+1, slices.CompactFunc(read, sameRange)...)
		} else {
			l.spans[i].jobs = max(old.jobs-offered, 1)
			l.spans = slices.Insert(l.spans, i, read...)
		}
		if offered < len(found) {
			return false, nil
		}
		if offered > 0 {
			i = l.spanOf(found[offered-1].ID) + 1
		} else {
			i++
		}
	}
	return true, nil
}

// scan reads a page of a span. Jobs that another worker is claiming look pending until it commits.
func (b *backlog) scan(ctx context.Context, key rows.Lane, after int64, s span, page int) (found []rows.Pending, err error) {
	if page >= crowdedJobs && s.through-after >= crowdedJobs && time.Since(b.crowdedAt) < crowdedTime {
		if after, err = b.source.SkipTaken(ctx, key, after, s.through); err != nil {
			return nil, err
		}
	}
	return b.source.Scan(ctx, key, after, s.through, page)
}

// noteLost takes the number of picks that a claim found taken.
func (b *backlog) noteLost(picks int) {
	if picks >= crowdedJobs {
		b.crowdedAt = time.Now()
	}
}

func sameRange(a, b span) bool {
	return a.through == b.through
}

// offerAll offers jobs until t is done. It returns how many it got through, and the spans that cover them.
func (b *backlog) offerAll(key rows.Lane, found []rows.Pending, t taker) (read []span, offered int) {
	for ; offered < len(found); offered++ {
		job := &found[offered]
		delayed := job.DueAt > b.survey.Now
		var unmet *rows.Need
		if !delayed && !job.Blocked {
			var done bool
			if unmet, done = t.offer(key, job); done {
				break
			}
		}

		if len(read) == 0 || read[len(read)-1].jobs == spanJobs {
			read = append(read, emptySpan(0))
		}
		s := &read[len(read)-1]
		s.through = job.ID
		switch {
		case delayed:
			s.dueAt = min(s.dueAt, job.DueAt)
		case job.Blocked:
			s.blocked = true
		case unmet != nil:
			s.addUnmet(*unmet)
		default:
			continue
		}
		s.jobs++
		s.newest = job.ID
	}
	return read, offered
}

// expect notes that a job which was taken is pending again, and due after delay.
func (b *backlog) expect(key rows.Lane, id int64, delay time.Duration) {
	l := b.lanes[key]
	if l == nil || l.spanOf(id) == len(l.spans) {
		return
	}
	s := &l.spans[l.spanOf(id)]
	s.jobs++
	s.newest = max(s.newest, id)
	s.dueAt = min(s.dueAt, b.survey.Now+int64(delay/time.Second))
}

// unblock notes that jobs have completed, so that those which waited for them are found at once.
func (b *backlog) unblock(ctx context.Context, completed []int64) error {
	anyBlocked := false
	for _, l := range b.lanes {
		anyBlocked = anyBlocked || slices.ContainsFunc(l.spans, func(s span) bool { return s.blocked })
	}
	if !anyBlocked || len(completed) == 0 {
		return nil
	}
	for parents := range slices.Chunk(completed, largestBatch) {
		dependents, err := b.source.Dependents(ctx, parents)
		if err != nil {
			return err
		}
		for _, id := range dependents {
			for _, l := range b.lanes {
				if i := l.spanOf(id); i < len(l.spans) && l.spans[i].blocked {
					l.spans[i].dueAt = atOnce
				}
			}
		}
	}
	return nil
}

// forget drops what is known of each lane with at most this many stepped-over jobs, so that it is read afresh.
func (b *backlog) forget(most int) {
	b.crowdedAt = time.Time{}
	maps.DeleteFunc(b.lanes, func(_ rows.Lane, l *lane) bool { return l.steppedOver() <= most })
}
