package audit

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// checkEnding requires that a job has ended, and completed only if its handler did.
func (a *auditor) checkEnding(job Job) {
	row, exists := a.Rows[job.ID]
	switch {
	case !exists:
		a.violate("lost", job.ID, "its row is gone")
	case row.Status == "completed":
		if len(a.successes(job.ID)) == 0 {
			a.violate("lost", job.ID, "it is completed, but no run succeeded")
		}
	case row.Status != "buried":
		a.violate("lost", job.ID, "it is still %s", row.Status)
	case row.Attempts != job.MaxAttempts:
		a.violate("lost", job.ID, "it was buried after %d of %d attempts", row.Attempts, job.MaxAttempts)
	}
}

// checkDeferred requires that the run which completed a job also did its deferred work. That is the last run,
// unless the last began adrift: then the job may have been complete already.
func (a *auditor) checkDeferred(job Job) {
	if !job.Defers || a.Rows[job.ID].Status != "completed" || len(a.successes(job.ID)) == 0 {
		return
	}
	for _, run := range slices.Backward(a.runsOf[job.ID]) {
		if run.Deferred > 0 {
			return
		}
		if !a.adrift(run, run.Start) {
			break
		}
	}
	a.violate("deferred", job.ID, "it is completed, but the run that completed it did not do its deferred work")
}

// checkLogs requires one log row for a job's ending, and a start for each attempt that it has spent.
func (a *auditor) checkLogs(job Job) {
	row := a.Rows[job.ID]
	one := map[string]int{row.Status: 1}
	if row.Completed != one["completed"] || row.Buried != one["buried"] {
		a.violate("logs", job.ID, "it is %s, with %d completed and %d buried rows", row.Status, row.Completed, row.Buried)
	}
	if row.Attempts > row.Started && row.Status != "processing" {
		a.violate("attempts", job.ID, "it spent %d attempts on %d starts", row.Attempts, row.Started)
	}
}

// checkBurials lets each killed PHP process, and each worker that died or was taken for dead, bury one sound job.
func (a *auditor) checkBurials() {
	processes, workers := len(a.KilledPHP), len(a.Deaths)
	for _, absence := range a.Absences {
		if absence.isLong() {
			workers++
		}
	}
	for _, job := range a.Jobs {
		row := a.Rows[job.ID]
		switch {
		case row.Status != "buried" || job.FailedPermanently:
			continue
		case strings.HasPrefix(row.Error, "The PHP process died") && processes > 0 && !a.hadMadeWay(job):
			processes--
		case strings.HasPrefix(row.Error, "Stale:") && workers > 0:
			workers--
		default:
			a.violate("lost", job.ID, "no fault accounts for its burial: %s", row.Error)
			continue
		}
		a.Burials++
	}
}

// hadMadeWay reports whether the process of a job's last run went on to another job. Its death must then cost this one no attempt.
func (a *auditor) hadMadeWay(job Job) bool {
	runs := a.runsOf[job.ID]
	if len(runs) == 0 {
		return false
	}
	last := runs[len(runs)-1]
	return slices.ContainsFunc(a.Runs, func(next Run) bool {
		gap := next.Start - last.End
		return next.PID == last.PID && gap > 0 && gap < 10*time.Second // much later, the id may be another process's
	})
}

// checkBatches compares each batch's counters with the rows of its members.
func (a *auditor) checkBatches() {
	wanted := map[int64]Batch{}
	for _, job := range a.Jobs {
		if job.Batch == 0 {
			continue
		}
		want := wanted[job.Batch]
		switch a.Rows[job.ID].Status {
		case "completed":
		case "buried":
			want.Failed, want.FailedIDs = want.Failed+1, append(want.FailedIDs, job.ID)
		default:
			want.Pending++
		}
		want.Finished = want.Pending == 0
		wanted[job.Batch] = want
	}
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		got, want := a.Batches[id], wanted[id]
		sameIDs := slices.Equal(slices.Sorted(slices.Values(got.FailedIDs)), want.FailedIDs)
		if got.Pending != want.Pending || got.Failed != want.Failed || got.Finished != want.Finished || !sameIDs {
			a.violate("batch", 0, "batch %d is %+v, but its members make it %+v", id, got, want)
		}
	}
}
