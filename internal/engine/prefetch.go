package engine

import (
	"cmp"
	"sync"
	"time"
)

// Weight is what a task is likely to take. The zero Weight is that of a task which is not known to be quick.
type Weight struct {
	Bytes int64
	// PHP is the task's load on the slots that PHP may use, and zero for one that needs no PHP.
	PHP      int64
	duration time.Duration
	// prefetch is how many such tasks may be prefetched by one claim.
	prefetch int
}

// WholeSlot is the [Weight.Load] of a task that is not known to be quick.
const WholeSlot = int64(prefetchTime)

// Load is the part of a slot that a task stands for, since quick ones may wait in line for one.
func (w Weight) Load() int64 {
	return cmp.Or(int64(w.duration), WholeSlot)
}

// Pace is what a handler's runs have shown about its next ones. It is safe for concurrent use.
type Pace struct {
	mu       sync.Mutex
	runs     int
	duration time.Duration
}

// Observe takes a run's time.
func (p *Pace) Observe(duration time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs++
	p.duration += (duration - p.duration) / time.Duration(min(p.runs, prefetchPerRun))
}

// Reset forgets the runs so far, after they have led to needless prefetching.
func (p *Pace) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = 0
}

// Weight returns that of the handler's next task.
func (p *Pace) Weight() Weight {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runs == 0 || p.duration > prefetchTime {
		return Weight{}
	}
	return Weight{duration: max(p.duration, time.Microsecond), prefetch: prefetchPerRun * p.runs}
}

// Room is how much more a source may claim.
type Room struct {
	// Idle is the number of free slots that it may use, and Empty reports that all the worker's slots are free.
	Idle  int
	Empty bool
	// Own counts the source's tasks that are in a slot or wait for one.
	Own int
	// PHP is the load that PHP's slots can still take. A task that needs PHP may be claimed while it is positive.
	PHP int64
	// NeedsSlot is set by Take, for [Batch].
	NeedsSlot bool

	// freeing counts the slots that run a quick task with none waiting behind it.
	freeing int
	taken   int
	// What is left for prefetching.
	tasks int
	time  time.Duration
	bytes int64
}

// Soon is the room that there will likely be once a claim has found its tasks.
func (r Room) Soon() Room {
	r.Idle += r.freeing
	return r
}

// IdleForPHP returns how many tasks can start now that need PHP and are not known to be quick.
func (r Room) IdleForPHP() int {
	if r.PHP <= 0 {
		return 0
	}
	return int(min(int64(r.Idle), (r.PHP-1)/WholeSlot+1))
}

// Fits returns about how many more tasks of that weight there is room for.
func (r *Room) Fits(task Weight) int {
	if task.duration == 0 {
		return r.Idle
	}
	return r.Idle + max(min(r.tasks, task.prefetch-r.taken, int(r.time/task.duration)), 0)
}

// Take uses up the room for one task, and reports whether there was enough.
func (r *Room) Take(task Weight, mayPrefetch bool) bool {
	switch {
	case r.Idle > 0:
		r.Idle--
		if task.duration == 0 {
			r.time -= prefetchTime // nothing may wait for this slot
		}
	case !mayPrefetch || r.taken >= task.prefetch:
		r.NeedsSlot = true
		return false
	case r.tasks == 0 || task.duration > r.time || task.Bytes > r.bytes:
		r.NeedsSlot = r.taken == 0
		return false
	default:
		r.tasks, r.time, r.bytes = r.tasks-1, r.time-task.duration, r.bytes-task.Bytes
	}
	r.taken++
	return true
}
