// Package backlog finds the next runnable jobs in the plugin's order: queue, priority, id.
//
// No index says which jobs can run. So it remembers spans of jobs that could not, and why, and skips them until
// the reason may have gone. A claim then costs the same however many delayed or blocked jobs stand in front.
package backlog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Table is where a backlog reads from. The methods are those of queue.Store.
type Table interface {
	Survey(ctx context.Context, last rows.Survey) (rows.Survey, error)
	Scan(ctx context.Context, lane rows.Lane, after, through int64, most int) ([]rows.Stored, error)
	SkipTaken(ctx context.Context, lane rows.Lane, after, through int64) (int64, error)
	SkipAlike(ctx context.Context, job rows.Stored, now, through int64) (int64, error)
	Dependents(ctx context.Context, parents []int64) ([]int64, error)
}

// Backlog is what one worker knows of the pending jobs of its queues. It is not for concurrent use.
type Backlog struct {
	table Table
	lanes map[rows.Lane]*lane
	// SurveyInterval is how long a survey is used.
	SurveyInterval time.Duration
	// Arrivals says since when a job that was found has existed.
	Arrivals attempt.Arrivals

	survey                         rows.Survey
	createdAt, surveyedAt, sweptAt time.Time
	// allowance is how many jobs the next walk may read.
	allowance int
	// contendedAt is when other workers last took many of the jobs that we had found.
	contendedAt time.Time
}

// New returns the backlog of a table that is surveyed for that many queues.
func New(table Table, queues int) *Backlog {
	return &Backlog{
		table: table, lanes: map[rows.Lane]*lane{}, SurveyInterval: time.Duration(queues) * surveyPerQueue, allowance: longestRead,
		createdAt: time.Now(),
	}
}

// Survey learns of new jobs, paused queues and the time. It comes before each Find.
func (b *Backlog) Survey(ctx context.Context) error {
	if time.Since(b.surveyedAt) < b.SurveyInterval {
		return nil
	}
	survey, err := b.table.Survey(ctx, b.survey)
	if err != nil {
		return err
	}
	b.survey, b.surveyedAt = survey, time.Now()
	b.Arrivals.Note(b.newest())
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
	return nil
}

// Empty reports that the survey found no pending job.
func (b *Backlog) Empty() bool {
	return len(b.lanes) == 0
}

// newest returns the highest id that the survey found pending.
func (b *Backlog) newest() (id int64) {
	for _, newest := range b.survey.Newest {
		id = max(id, newest)
	}
	return id
}

// sweep marks the stretch that has gone longest unread for what it costs to read.
func (b *Backlog) sweep() {
	const jobsPerQuery = 10 // that cost as much to read as an empty query
	b.sweptAt = time.Now()
	var stalest []span
	var worst time.Duration
	for _, l := range b.lanes {
		for stretch := range l.stretches(sweepJobs) {
			jobs, unread := 0, time.Duration(0)
			for i := range stretch {
				jobs, unread = jobs+stretch[i].jobs, max(unread, b.sweptAt.Sub(stretch[i].readAt))
			}
			if neglect := unread / time.Duration(min(jobs, sweepJobs)+jobsPerQuery); stretch[0].dueAt != atOnce && neglect >= worst {
				stalest, worst = stretch, neglect
			}
		}
	}
	for i := range stalest {
		stalest[i].dueAt = atOnce
	}
}

// Expect notes that a job which was found is pending again, and due after delay.
func (b *Backlog) Expect(key rows.Lane, id int64, delay time.Duration) {
	l := b.lanes[key]
	if l == nil || l.spanOf(id) == len(l.spans) {
		b.surveyedAt = time.Time{}
		return
	}
	s := &l.spans[l.spanOf(id)]
	s.jobs++
	s.newest = max(s.newest, id)
	s.dueAt = min(s.dueAt, b.survey.Now+int64(delay/time.Second))
}

// HasDependents reports that some job was seen to wait for another.
func (b *Backlog) HasDependents() bool {
	for _, l := range b.lanes {
		if slices.ContainsFunc(l.spans, func(s span) bool { return s.dependent }) {
			return true
		}
	}
	return false
}

// Unblock notes that jobs have completed, so that those which waited for them are found at once.
func (b *Backlog) Unblock(ctx context.Context, completed []int64) error {
	if len(completed) == 0 || !b.HasDependents() {
		return nil
	}
	dependents, err := b.table.Dependents(ctx, completed)
	for _, id := range dependents {
		for _, l := range b.lanes {
			if i := l.spanOf(id); i < len(l.spans) && l.spans[i].dependent {
				l.spans[i].dueAt = atOnce
			}
		}
	}
	return err
}

// Forget drops what is known of each lane with at most this many blocked jobs, so that it is read afresh.
func (b *Backlog) Forget(most int) {
	b.surveyedAt, b.contendedAt = time.Time{}, time.Time{}
	maps.DeleteFunc(b.lanes, func(_ rows.Lane, l *lane) bool { return l.blockedJobs() <= most })
}

// NoteLost takes the number of found jobs that other workers claimed first.
func (b *Backlog) NoteLost(jobs int) {
	if jobs >= contendedJobs {
		b.contendedAt = time.Now()
	}
}
