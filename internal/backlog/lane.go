package backlog

import (
	"iter"
	"math"
	"slices"
	"time"
	"unique"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	never  int64 = math.MaxInt64
	atOnce int64 = math.MinInt64
)

// need is what a blocked job waits for. It is interned, since each walk looks at those of all spans.
type need = unique.Handle[rows.Need]

// wait is a need, and the bounds of the ids of a span's jobs that have it. When it is met, only those are read.
type wait struct {
	need        need
	first, last int64
	// until is the backlog's age up to which the need is known to stay unmet. So long, no walk asks about it.
	until time.Duration
}

// span sums up a range of a lane's ids as it was when last read. The range starts after the span before it.
// While the summary shows that none of its jobs can run, the range is not read.
type span struct {
	through int64
	// jobs is how many pending jobs were stepped over, and newest the last of them. For a range that the database skipped, both are upper bounds.
	jobs   int
	newest int64
	// dueAt is when the first delayed job is due, in the database's seconds.
	dueAt int64
	// dependent reports jobs that wait for another job or a workflow.
	dependent bool
	// unmet is what other jobs wait for, in the order of their first ids.
	unmet  []wait
	readAt time.Time
}

func emptySpan(through int64) span {
	return span{through: through, dueAt: never, readAt: time.Now()}
}

func (s *span) absorb(next span) {
	s.through = next.through
	s.jobs += next.jobs
	s.newest = max(s.newest, next.newest)
	s.dueAt = min(s.dueAt, next.dueAt)
	s.dependent = s.dependent || next.dependent
	for _, later := range next.unmet {
		if i := slices.IndexFunc(s.unmet, func(w wait) bool { return w.need == later.need }); i >= 0 {
			s.unmet[i].last = later.last
		} else {
			s.unmet = append(s.unmet, later)
		}
	}
	if next.readAt.Before(s.readAt) {
		s.readAt = next.readAt
	}
}

// dropThrough forgets the waits of the jobs up to id.
func (s *span) dropThrough(id int64) {
	s.unmet = slices.DeleteFunc(s.unmet, func(w wait) bool { return w.last <= id })
	for i := range s.unmet {
		s.unmet[i].first = max(s.unmet[i].first, id+1)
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

// cover replaces the start of span i, which held that many jobs, with what has been read. It returns the index of the next span.
func (l *lane) cover(i, jobs int, read []span) int {
	read = slices.CompactFunc(read, func(a, b span) bool { return a.through == b.through })
	if len(read) > 0 && read[len(read)-1].through == l.spans[i].through {
		l.spans = slices.Replace(l.spans, i, i+1, read...)
	} else {
		l.spans[i].jobs = max(l.spans[i].jobs-jobs, 1)
		if len(read) > 0 {
			l.spans[i].dropThrough(read[len(read)-1].through)
		}
		l.spans = slices.Insert(l.spans, i, read...)
	}
	return i + len(read)
}

// splitAt makes a span of its own of what comes before the nth wait of span i.
func (l *lane) splitAt(i, n int) {
	s := &l.spans[i]
	front, id := *s, s.unmet[n].first-1
	front.through, front.newest, front.unmet = id, min(s.newest, id), slices.Clone(s.unmet[:n])
	for j := range front.unmet {
		front.unmet[j].last = min(front.unmet[j].last, id)
	}
	// The jobs are taken to be evenly spread.
	oldest := s.unmet[0].first
	front.jobs = int(int64(s.jobs) * (id + 1 - oldest) / max(s.newest+1-oldest, id+1-oldest, 1))
	s.jobs -= front.jobs
	s.dropThrough(id)
	l.spans = slices.Insert(l.spans, i, front)
}

// stretches yields the spans in groups of neighbours that hold at most this many jobs together.
// It keeps apart a span that is yet to be read, and the empty range of jobs already taken from what follows it:
// reading that range means wading through index entries that await purging.
func (l *lane) stretches(most int) iter.Seq[[]span] {
	return func(yield func([]span) bool) {
		for rest := l.spans; len(rest) > 0; {
			n, jobs := 1, rest[0].jobs
			for ; n < len(rest) && rest[0].dueAt != atOnce && rest[n].dueAt != atOnce &&
				jobs+rest[n].jobs <= most && (jobs > 0 || rest[n].jobs == 0); n++ {
				jobs += rest[n].jobs
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// compact joins small neighbours.
func (l *lane) compact() {
	kept := l.spans[:0]
	for stretch := range l.stretches(spanJobs) {
		kept = append(kept, joined(stretch))
	}
	l.spans = kept
}

// joinDue joins the spans from i on that are all to be read, so that they take fewer queries.
func (l *lane) joinDue(i int, now int64) {
	end := i
	for end < len(l.spans) && l.spans[end].dueAt <= now {
		end++
	}
	if end > i+1 {
		l.spans = slices.Replace(l.spans, i, end, joined(l.spans[i:end]))
	}
}

func joined(neighbours []span) span {
	first := neighbours[0]
	for _, s := range neighbours[1:] {
		first.absorb(s)
	}
	return first
}

func (l *lane) blockedJobs() int {
	total := 0
	for i := range l.spans {
		total += l.spans[i].jobs
	}
	return total
}
