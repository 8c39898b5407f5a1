package audit

import (
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/fleet"
)

// timeToNotice is how long a worker that is back may take to find that its claims are gone, and stop those jobs.
const timeToNotice = 10 * time.Second

// isLong reports an absence that may cost a worker its claims. It can be shorter than the grace period,
// since the worker's last report came before it and the next comes after.
func (absence Absence) isLong() bool {
	return absence.To-absence.From >= fleet.Grace/2
}

// adrift reports whether a run may have been without its claim at the given time, through no fault of its worker.
func (a *auditor) adrift(run Run, at time.Duration) bool {
	return slices.ContainsFunc(a.Absences, func(absence Absence) bool {
		return absence.Worker == run.Worker && absence.isLong() && absence.From <= at && at <= absence.To+timeToNotice
	})
}

// resultMayBeLost reports whether a fault before the given time could have kept a run's result from being written.
func (a *auditor) resultMayBeLost(run Run, before time.Duration) bool {
	died, dead := a.Deaths[run.Worker]
	return (dead && died <= before) || a.KilledPHP[run.PID] || slices.ContainsFunc(a.Absences, func(absence Absence) bool {
		return absence.Worker == run.Worker && absence.isLong() && absence.From <= before && run.Start <= absence.To+timeToNotice
	})
}

// checkRepeats requires a fault for each run that is not the retry of a failure, and an absence for each overlap.
// The absent worker's run is usually the earlier, but one that froze between claim and start makes the later.
func (a *auditor) checkRepeats(job Job) {
	runs := a.runsOf[job.ID]
	for i, later := range runs {
		for _, earlier := range runs[:i] {
			switch until := min(earlier.End, later.End); {
			case earlier.End <= later.Start:
			case a.adrift(earlier, later.Start) && a.adrift(earlier, until), a.adrift(later, later.Start) && a.adrift(later, until):
				a.Overlaps++
			default:
				a.violate("overlap", job.ID, "workers %d and %d both ran it from %s to %s", earlier.Worker, later.Worker, later.Start, until)
			}
		}
		if i == 0 || runs[i-1].Outcome == Failed {
			continue
		}
		if last := runs[i-1]; a.resultMayBeLost(last, later.Start) || a.adrift(later, later.Start) {
			a.Repeats++
			if last.Outcome == Succeeded && a.KilledPHP[last.PID] {
				a.Reruns++
			}
		} else {
			a.violate("repeat", job.ID, "it ran again at %s, though nothing had happened to worker %d", later.Start, last.Worker)
		}
	}
}

// checkDependency requires that a job waits for its parent, and for the parent's deferred work.
func (a *auditor) checkDependency(job Job) {
	runs := a.runsOf[job.ID]
	if job.Parent == 0 || len(runs) == 0 {
		return
	}
	inTime := func(parent Run) bool {
		return max(parent.End, parent.Deferred) <= runs[0].Start && (parent.Deferred > 0 || !a.defers[job.Parent])
	}
	if !slices.ContainsFunc(a.successes(job.Parent), inTime) {
		a.violate("dependency", job.ID, "it started at %s, before job %d had done all its work", runs[0].Start, job.Parent)
	}
}

// checkRates counts the last success of each job: an earlier one, whose result was lost, gave its place back.
func (a *auditor) checkRates() {
	counted := map[string][]Run{}
	for _, job := range a.Jobs {
		if !job.Limited {
			continue
		}
		if successes := a.successes(job.ID); len(successes) > 0 {
			if last := successes[len(successes)-1]; !a.adrift(last, last.Start) {
				counted[job.Handler] = append(counted[job.Handler], last)
			}
		}
	}
	for handler, runs := range counted {
		slices.SortFunc(runs, byStart)
		for i := a.Rate.Max; i < len(runs); i++ {
			if span := runs[i].Start - runs[i-a.Rate.Max].Start; span < a.Rate.Window {
				a.violate("rate limit", runs[i].Job, "%d runs of %s started within %s", a.Rate.Max+1, handler, span)
			}
		}
	}
}

// checkGroup counts the group's runs whenever one starts. A run holds no place once its handler has returned, or while it is adrift.
func (a *auditor) checkGroup() {
	var runs, running []Run
	for _, job := range a.Jobs {
		if job.Grouped {
			runs = append(runs, a.runsOf[job.ID]...)
		}
	}
	slices.SortFunc(runs, byStart)
	for _, run := range runs {
		running = slices.DeleteFunc(append(running, run), func(other Run) bool { return other.End <= run.Start || a.adrift(other, run.Start) })
		if len(running) > a.GroupLimit {
			a.violate("group limit", run.Job, "%d jobs of the group ran at %s", len(running), run.Start)
		}
	}
}

// checkQuota counts each run from its start until a window after its last sign of life or its deferred work, whatever its outcome.
// A run that is adrift counts only from its start, or not at all if it began so.
func (a *auditor) checkQuota() {
	if a.LeftFullKeys > 0 {
		a.violate("quota", 0, "%d jobs were claimed in keys that were full all along", a.LeftFullKeys)
	}
	byKey, units := map[int][]Run{}, map[int64]int{}
	for _, job := range a.Jobs {
		for _, run := range a.runsOf[job.ID] {
			run.End = max(run.End, run.Deferred)
			if a.wasEverAdrift(run) {
				run.End = run.Start
			}
			if job.Units > 0 && !a.adrift(run, run.Start) {
				byKey[job.Key], units[job.ID] = append(byKey[job.Key], run), job.Units
			}
		}
	}
	for key, runs := range byKey {
		slices.SortFunc(runs, byStart)
		for _, window := range a.Quota {
			var holding []Run
			for _, run := range runs {
				holding = slices.DeleteFunc(append(holding, run), func(other Run) bool { return other.End+window.Window <= run.Start })
				held := 0
				for _, other := range holding {
					held += units[other.Job]
				}
				if held > window.Max {
					a.violate("quota", run.Job, "key %d held %d units at %s, of %d in %s", key, held, run.Start, window.Max, window.Window)
				}
			}
		}
	}
}

func (a *auditor) wasEverAdrift(run Run) bool {
	return slices.ContainsFunc(a.Absences, func(absence Absence) bool {
		return absence.From <= run.End && a.adrift(run, max(absence.From, run.Start))
	})
}
