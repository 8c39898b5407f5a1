package worker

import (
	"math"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// spanJobs is how many stepped-over jobs one span covers: the most that one change makes us read again.
const spanJobs = 1000

const (
	never  int64 = math.MaxInt64
	atOnce int64 = math.MinInt64
)

// span sums up a range of a lane's ids as it was when last read. The range starts after the span before it.
// While the summary shows that none of its jobs can run, the range is not read.
type span struct {
	through int64
	// jobs is how many pending jobs were stepped over, and newest the last of them.
	jobs   int
	newest int64
	// dueAt is when the first delayed job is due, in the database's seconds.
	dueAt int64
	// blocked reports jobs that wait for another job or a workflow.
	blocked bool
	// unmet are the needs that other jobs wait for.
	unmet  []rows.Need
	readAt time.Time
}

func emptySpan(through int64) span {
	return span{through: through, dueAt: never, readAt: time.Now()}
}

func (s *span) addUnmet(need rows.Need) {
	if !slices.Contains(s.unmet, need) {
		s.unmet = append(s.unmet, need)
	}
}

func (s *span) absorb(next span) {
	s.through = next.through
	s.jobs += next.jobs
	s.newest = max(s.newest, next.newest)
	s.dueAt = min(s.dueAt, next.dueAt)
	s.blocked = s.blocked || next.blocked
	for _, need := range next.unmet {
		s.addUnmet(need)
	}
	if next.readAt.Before(s.readAt) {
		s.readAt = next.readAt
	}
}

// lane is what is known of the pending jobs of one queue at one priority.
type lane struct {
	spans []span
}

// after is the id below the range of span i.
func (l *lane) after(i int) int64 {
	if i == 0 {
		return 0
	}
	return l.spans[i-1].through
}

// spanOf returns the index of the span that holds id, or len(l.spans).
func (l *lane) spanOf(id int64) int {
	i, _ := slices.BinarySearchFunc(l.spans, id, func(s span, id int64) int { return int(s.through - id) })
	return i
}

// reach squares the spans with the lane's newest pending job.
func (l *lane) reach(newest int64) {
	i := l.spanOf(newest)
	if i == len(l.spans) {
		l.spans = append(l.spans, emptySpan(newest))
	}
	if l.spans[i].newest != newest {
		l.spans[i].dueAt = atOnce
	}
	for i++; i < len(l.spans); i++ {
		l.spans[i] = emptySpan(l.spans[i].through)
	}
}

// compact joins small neighbours. It keeps apart a span that is yet to be read, and the empty range of jobs
// already taken from what follows it: reading that range means wading through index entries that await purging.
func (l *lane) compact() {
	kept := l.spans[:0]
	for _, s := range l.spans {
		if n := len(kept) - 1; n >= 0 && kept[n].dueAt != atOnce && s.dueAt != atOnce &&
			kept[n].jobs+s.jobs <= spanJobs && (kept[n].jobs > 0 || s.jobs == 0) {
			kept[n].absorb(s)
		} else {
			kept = append(kept, s)
		}
	}
	l.spans = kept
}

func (l *lane) steppedOver() int {
	total := 0
	for i := range l.spans {
		total += l.spans[i].jobs
	}
	return total
}
