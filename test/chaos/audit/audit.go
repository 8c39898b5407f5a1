package audit

import (
	"fmt"
	"maps"
	"slices"
)

// Violation is a broken promise.
type Violation struct {
	Rule string
	// Job is the job that shows it, or 0.
	Job    int64
	Detail string
}

// Verdict is the result of an audit.
type Verdict struct {
	Violations []Violation
	// Repeats, Overlaps and Burials count what the faults caused within the promises: runs of a job whose last run
	// had not failed, those of them that began beside it, and jobs that lost their last attempt.
	Repeats, Overlaps, Burials int
	// Reruns counts those repeats whose job had returned in a PHP process that was then killed.
	Reruns int
	// Refusals counts the calls that were made during the spells.
	Refusals int
}

type auditor struct {
	*Evidence
	Verdict
	runsOf map[int64][]Run
	defers map[int64]bool
}

// Check applies every rule.
func Check(evidence *Evidence) Verdict {
	a := &auditor{Evidence: evidence, runsOf: map[int64][]Run{}, defers: map[int64]bool{}}
	for _, job := range evidence.Jobs {
		a.defers[job.ID] = job.Defers
	}
	for _, run := range evidence.Runs {
		a.runsOf[run.Job] = append(a.runsOf[run.Job], run)
	}
	for _, job := range evidence.Jobs {
		a.checkEnding(job)
		a.checkDeferred(job)
		a.checkLogs(job)
		a.checkRepeats(job)
		a.checkDependency(job)
	}
	a.checkBurials()
	a.checkBatches()
	a.checkRates()
	a.checkGroup()
	a.checkQuota()
	a.checkSpells()
	for _, table := range slices.Sorted(maps.Keys(evidence.Leftovers)) {
		if count := evidence.Leftovers[table]; count > 0 {
			a.violate("leftovers", 0, "%s has %d rows", table, count)
		}
	}
	return a.Verdict
}

func (a *auditor) violate(rule string, job int64, format string, args ...any) {
	a.Violations = append(a.Violations, Violation{Rule: rule, Job: job, Detail: fmt.Sprintf(format, args...)})
}

func (a *auditor) successes(job int64) []Run {
	return slices.DeleteFunc(slices.Clone(a.runsOf[job]), func(run Run) bool { return run.Outcome != Succeeded })
}
