package bridge

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

const (
	// A process takes work for lifePerBoot times as long as its boot was waited for, so that boots cost a twentieth of a slot.
	// longestLife keeps what a crash repeats small, and deferred work prompt.
	lifePerBoot = 20
	longestLife = 10 * time.Second
	// spareLife is how long one that has run nothing waits for work, such as the job that it has described.
	spareLife = time.Second
)

// sharing says which other work a process may do beside a job.
type sharing int

const (
	// shared has the jobs of a handler's backlog share it.
	shared sharing = iota
	// isolated gives a job a process of its own.
	isolated
	// kept lets a handler have its process, also for jobs that are younger, until the bounds on jobs, memory and age.
	kept
	// borrowed is for a question, which leaves the process as it was.
	borrowed
)

// sharingOf lets a handler's own word overrule the flag.
func (s *Site) sharingOf(isolate *bool) sharing {
	switch {
	case isolate != nil && !*isolate:
		return kept
	case isolate != nil || s.opts.Isolate:
		return isolated
	}
	return shared
}

// purpose is what a process is wanted for.
type purpose struct {
	site *Site
	// forCron asks for a request for wp-cron.php.
	forCron bool
	// handler is a job's or a hook's name. A question without one may borrow any process.
	handler string
	sharing sharing
	// since, more and exclusive are those of attempt.Job.
	since     time.Time
	more      func() bool
	exclusive string
	// awaitsRest is for work that cannot run again if a deploy breaks it.
	awaitsRest bool
	askedAt    time.Time
}

func (s *Site) purpose(handler string, sharing sharing, backlog attempt.Backlog) purpose {
	return purpose{site: s, handler: handler, sharing: sharing, since: backlog.Since, more: backlog.More}
}

type state int

const (
	booting state = iota
	idle
	busy
	ending
)

// lifetime is the part of a process that says what it may still be used for. The pool's lock guards it.
type lifetime struct {
	state state
	// purpose is that of its last use. Before the first it has only the site and the kind of request.
	purpose
	began, idleAt, takenAt time.Time
	bootTime               time.Duration
	// until is when it stops taking work.
	until time.Time
	// isUsed reports that it has run a job or a hook, and so belongs to that handler.
	isUsed, hasSuccessor bool
	// took is the time of its last use.
	took time.Duration
	// groups are the concurrency groups of one whose jobs it has run.
	groups map[string]bool
	// isPromised reports that a waiter counts on its boot, or on its place.
	isPromised bool
}

func (p *process) serves(want purpose) bool {
	return p.site == want.site && p.forCron == want.forCron && p.handler == want.handler
}

func (p *process) suits(want purpose) bool {
	isFresh := p.began.After(want.since)
	switch {
	case p.site != want.site || p.forCron != want.forCron:
		return false
	case !p.isUsed:
		return isFresh
	case want.sharing == borrowed:
		return isFresh && (want.handler == "" || p.serves(want))
	}
	return p.serves(want) && p.sharing == want.sharing && want.sharing != isolated && (isFresh || want.sharing == kept)
}

func (p *process) take(want purpose) {
	now := time.Now()
	if p.until.IsZero() {
		p.until = now.Add(longestLife)
	}
	if p.state, p.takenAt = busy, now; want.sharing == borrowed {
		return
	}
	if !p.isUsed && want.sharing == kept {
		p.until = p.began.Add(p.opts.MaxAge)
	} else if !p.isUsed {
		p.until = now.Add(min(lifePerBoot*p.bootTime, longestLife, p.opts.MaxAge))
	}
	p.handler, p.sharing, p.more = want.handler, want.sharing, want.more
	if want.exclusive != "" {
		if p.groups == nil {
			p.groups = map[string]bool{}
		}
		p.groups[want.exclusive] = true
	}
}

// needsSuccessor reports that it is time to boot the process for the rest of the backlog, if no slot is to wait for that.
func (p *process) needsSuccessor() bool {
	return p.isUsed && p.sharing == shared && !p.hasSuccessor && time.Until(p.until) < p.took+p.bootTime &&
		p.took < spareLife+p.bootTime && p.more != nil && p.more()
}

func (p *Pool) isWornOut(proc *process) bool {
	return proc.done || proc.spent || proc.hasExited() || proc.orphaned.Load() || proc.site.ctx.Err() != nil ||
		proc.began.Before(p.reloadedAt) || (!proc.until.IsZero() && time.Now().After(proc.until)) ||
		(len(p.processes) > p.opts.Most && p.count(func(other *process) bool { return other.state != ending }) > p.opts.Most)
}

// isWanted reports whether an idle process is to wait for more work.
func (p *Pool) isWanted(proc *process) bool {
	switch {
	case !proc.isUsed:
		return time.Since(proc.idleAt) < spareLife
	case proc.sharing == kept:
		return time.Since(proc.idleAt) < policy.Seconds(proc.info.Constants.PoolIdleGrace) ||
			p.count(func(other *process) bool { return other.sharing == kept && other.state != ending }) <= p.opts.Least
	}
	return proc.more != nil && proc.more()
}

// countJob ends a process after a job that was to be its last, or that may have left it in any state.
func (p *process) countJob(last reply, failed bool) {
	p.jobs++
	p.hasRun = true
	p.done = p.done || p.jobs >= p.info.Constants.WorkerMaxJobs || last.Memory>>20 >= p.info.Constants.WorkerMaxMemory ||
		p.info.KeepsCache || p.sharing == isolated || ((failed || last.Switched) && p.sharing != kept)
}
