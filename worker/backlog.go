package worker

import (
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
	SkipAlike(ctx context.Context, lane rows.Lane, job rows.Pending, now, through int64) (int64, error)
	Dependents(ctx context.Context, parents []int64) ([]int64, error)
}

const (
	// sweepInterval is how often some passed jobs are read again for no known reason. That finds what others have
	// changed among them: a retry, a hand-back, a finished parent, a late commit.
	sweepInterval = 250 * time.Millisecond
	sweepJobs     = 1000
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
	// cutShort is how many walks in a row have used up their allowance.
	cutShort int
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

// sweep marks the stretch that has gone longest unread for what it costs to read.
func (b *backlog) sweep() {
	b.sweptAt = time.Now()
	var stalest []span
	var worst time.Duration
	for _, l := range b.lanes {
		for stretch := range l.stretches(sweepJobs) {
			// Not joined, which would also merge the needs of all waiting jobs.
			jobs, unread := 0, time.Duration(0)
			for i := range stretch {
				jobs, unread = jobs+stretch[i].jobs, max(unread, b.sweptAt.Sub(stretch[i].readAt))
			}
			if neglect := unread / time.Duration(min(jobs, sweepJobs)+10); stretch[0].dueAt != atOnce && neglect >= worst {
				stalest, worst = stretch, neglect
			}
		}
	}
	for i := range stalest {
		stalest[i].dueAt = atOnce
	}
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
