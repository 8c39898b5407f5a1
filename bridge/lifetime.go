package bridge

import (
	"math/rand/v2"
	"time"
)

// requestTime is how long a fork takes jobs, and so about how long their deferred work waits.
// A process that cannot be forked costs a boot, so it ends only when it has been idle for that long.
const requestTime = time.Second

// batchTime is how long a busy fork takes actions. They are written for a runner that goes on for half a minute,
// and a new fork each second would add more than half to the processor time of those that wait.
const batchTime = 10 * time.Second

// sharing says which other work a process may do beside a job.
type sharing int

const (
	// inBurst shares a fork with the handler's other jobs of the same second.
	inBurst sharing = iota
	// isolated gives a job a process of its own.
	isolated
	// kept lets a handler have its process until the bounds on jobs, memory and age.
	kept
	// inBatch shares a fork with a hook's other actions for as long as they keep coming, up to batchTime.
	inBatch
)

// sharingOf lets a handler's own word overrule the flag.
func (p *Pool) sharingOf(isolate *bool) sharing {
	switch {
	case isolate != nil && !*isolate:
		return kept
	case isolate != nil || p.opts.Isolate:
		return isolated
	}
	return inBurst
}

// purpose is what a process is wanted for.
type purpose struct {
	// handler is empty for the callbacks and the plugin's tasks, each of which gets a fork of its own.
	handler string
	sharing sharing
	// needsPlugin reports that the plugin's database connection is sure to be used.
	needsPlugin bool
	// doingCron reports that DOING_CRON gets defined, which cannot be undone.
	doingCron bool
}

// lifetime is the part of a process that says what it may still be used for.
type lifetime struct {
	// purpose is that of its last use, and usedAt the time of its first.
	purpose
	usedAt time.Time
	// hasRun reports a job or a callback, and so perhaps deferred work.
	hasRun bool
	// done is set when it has served as planned, and spent when it has broken.
	done, spent bool
	jobsLeft    int
	bootBegan   time.Time
	retireAt    time.Time
}

// setLifetime counts a process's age from the boot, even if it was forked later.
func (p *process) setLifetime(result booted) {
	// Jitter keeps the processes of a pool from being replaced all at once.
	share := 1 - rand.Float64()/5
	p.jobsLeft = int(share * float64(result.info.Constants.WorkerMaxJobs))
	p.bootBegan, p.retireAt = result.began, result.at.Add(time.Duration(share*float64(p.opts.MaxAge)))
	p.shutdownTime = time.Duration(result.info.Constants.MaxExecutionTime) * time.Second
}

func (p *process) isUnused() bool {
	return p.usedAt.IsZero()
}

func (p *process) suits(want purpose) bool {
	if (want.sharing == isolated && p.hasRun) || (want.doingCron != p.doingCron && !p.isUnused()) {
		return false
	}
	return p.isUnused() || !p.isFork || (p.handler == want.handler && want.handler != "")
}

// hasServed reports that a process has reached the planned end of its life.
func (p *process) hasServed() bool {
	switch {
	case p.done || time.Now().After(p.retireAt):
		return true
	case p.isUnused() || p.sharing == kept:
		return false
	case p.isFork && p.sharing == inBatch:
		return time.Since(p.usedAt) >= batchTime || time.Since(p.idleAt) >= requestTime
	case p.isFork:
		return p.handler == "" || time.Since(p.usedAt) >= requestTime
	}
	return p.hasRun && time.Since(p.idleAt) >= requestTime
}

// countJob ends a process after a job that was to be its last, or that may have left it in any state.
func (p *Pool) countJob(proc *process, failed bool) {
	proc.jobsLeft--
	proc.hasRun = true
	proc.done = proc.jobsLeft <= 0 || proc.memory>>20 >= p.info.Constants.WorkerMaxMemory || p.info.KeepsCache ||
		proc.sharing == isolated || (failed && proc.isFork && proc.sharing != kept)
}
