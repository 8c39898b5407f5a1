package main

import (
	"math/rand/v2"
	"time"

	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

const (
	groupLimit = 2
	batchSize  = 20
	// manyAttempts are more than the faults can use up.
	manyAttempts = 50
)

var rateLimit = audit.Rate{Max: 10, Window: 2 * time.Second}

// quota has the windows of each of quotaKeys.
var quota = []audit.Rate{{Max: 6, Window: time.Second}, {Max: 15, Window: 4 * time.Second}}

const quotaKeys = 4

// The handlers of worker/main.go, and their twins in php/handlers.php.
var (
	quickHandlers   = [2]string{"quick", `Chaos\Quick`}
	slowHandlers    = [2]string{"slow", `Chaos\Slow`}
	limitedHandlers = [2]string{"limited", `Chaos\Limited`}
	quotaHandlers   = [2]string{"metered", `Chaos\Metered`}
	// Only the one in Go has a quota, so that both a key and a handler are held.
	callingHandlers = [2]string{"caller", `Chaos\Caller`}
)

// job is what the audit knows of a job, and what its handler is to do.
type job struct {
	audit.Job
	priority int
	wait     time.Duration
	// fails is "always", "first", "if refused" or empty.
	fails string
}

// plan is the jobs to dispatch, in rounds of one a second. The ids count from 1.
type plan [][]job

func newPlan(seed uint64, jobs, perSecond int) plan {
	p := planner{random: rand.New(rand.NewPCG(seed, 1))}
	var rounds plan
	for left := jobs; left > 0; left -= perSecond {
		rounds = append(rounds, p.nextRound(len(rounds), min(left, perSecond)))
	}
	return rounds
}

type planner struct {
	random *rand.Rand
	lastID int64
	round  []job
}

// nextRound has the same number of jobs that take time or wait for a limit whatever its size, so that the fleet can keep up.
// They come in bursts, to press against their limits.
func (p *planner) nextRound(second, size int) []job {
	p.round = nil
	firstID := p.lastID + 1
	if second%5 == 0 {
		p.add(slowHandlers).wait = 20 * time.Second // outlasts the grace period, so that it can overlap
		for range 3 * rateLimit.Max {
			j := p.add(limitedHandlers)
			j.Limited, j.wait = true, 10*time.Millisecond
		}
	}
	if second%5 == 2 {
		for i := range 5 * quotaKeys {
			j := p.add(quotaHandlers)
			if j.Key, j.Units, j.wait = p.random.IntN(quotaKeys), 1+p.random.IntN(3), 150*time.Millisecond; i%3 == 0 {
				j.fails = "first"
			}
		}
	}
	for range 16 {
		j := p.add(callingHandlers)
		j.Calls, j.fails, j.MaxAttempts, j.priority = true, "if refused", 1, 3 // so that they meet the spells in a fleet that lags
	}
	for range 8 {
		j := p.add(slowHandlers)
		j.Grouped, j.wait = true, 60*time.Millisecond
	}
	for i := range 6 {
		j := p.add(slowHandlers)
		if j.wait = time.Duration(100+p.random.IntN(500)) * time.Millisecond; i < 2 {
			j.MaxAttempts = 1
		}
	}
	for len(p.round) < size {
		if p.random.IntN(10*batchSize) == 0 {
			batch := p.lastID + 1
			for range batchSize {
				p.addQuick().Batch = batch
			}
		} else {
			p.addQuick()
		}
	}
	p.lastID = firstID + int64(size) - 1
	return p.round[:size]
}

func (p *planner) addQuick() *job {
	j := p.add(quickHandlers)
	switch percent := p.random.IntN(100); {
	case percent < 1:
		j.FailedPermanently, j.fails, j.MaxAttempts = true, "always", 2
	case percent < 4:
		j.fails = "first"
	case percent < 6:
		j.MaxAttempts = 1
	case percent < 10:
		// A job whose parent is buried would wait for ever.
		if parent := p.round[p.random.IntN(len(p.round)-1)]; parent.MaxAttempts == manyAttempts {
			j.Parent = parent.ID
		}
	}
	return j
}

func (p *planner) add(handlers [2]string) *job {
	p.lastID++
	const php = 1
	language := p.random.IntN(len(handlers))
	p.round = append(p.round, job{
		Job:      audit.Job{ID: p.lastID, Handler: handlers[language], Defers: language == php, MaxAttempts: manyAttempts},
		priority: p.random.IntN(4),
	})
	return &p.round[len(p.round)-1]
}
