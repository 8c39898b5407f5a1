package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Cause is the [CauseOf] the job's error.
func (j Job) Cause() string {
	return CauseOf(*cmp.Or(j.Error, new("")))
}

// Failure is the jobs of one handler that failed for one cause.
type Failure struct {
	Handler, Cause string
	Jobs           int64
	First, Last    time.Time
	// LastJob is the one that failed last.
	LastJob int64
}

// mostFailures bounds the memory for errors that are all different.
const mostFailures = 10_000

// Failures groups jobs.
type Failures struct {
	groups map[[2]string]*Failure
	jobs   int64
}

// Add counts a job.
func (f *Failures) Add(job Job) {
	if f.jobs++; f.groups == nil {
		f.groups = map[[2]string]*Failure{}
	}
	key, at := [2]string{rows.Fold(job.Handler), job.Cause()}, job.Time()
	group := f.groups[key]
	if group == nil && len(f.groups) == mostFailures {
		return
	} else if group == nil {
		group = &Failure{Handler: job.Handler, Cause: key[1], First: at, Last: at, LastJob: job.ID}
		f.groups[key] = group
	}
	if group.Jobs++; at.Before(group.First) {
		group.First = at
	} else if at.After(group.Last) {
		group.Last, group.LastJob = at, job.ID
	}
}

// Largest returns the groups with the most jobs, and how many jobs are in none of those.
func (f *Failures) Largest(most int) (groups []Failure, others int64) {
	for _, group := range f.groups {
		groups = append(groups, *group)
	}
	slices.SortFunc(groups, func(a, b Failure) int { return cmp.Or(cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(b.LastJob, a.LastJob)) })
	groups, others = groups[:min(len(groups), most)], f.jobs
	for _, group := range groups {
		others -= group.Jobs
	}
	return groups, others
}
