package rows

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

// JobQuery picks the jobs that meet all its conditions. A zero field picks all, except for Limit.
type JobQuery struct {
	Queues   []string
	Statuses []string
	Handler  string
	// Since and Until are on the database's clock, and enclose [Job.Time].
	Since, Until time.Time
	// Search is text in the payload or the error, in any letter case.
	Search string
	// Cause picks the errors that have the same [CauseOf] as it has.
	Cause string
	// Due and Delayed pick the jobs whose available_at has come, or has not.
	Due, Delayed bool
	// Before picks lower ids. The last id of one page gives the next.
	Before int64
	// From is the id at which a walk ends.
	From  int64
	Limit int
}

// Found is a page of jobs.
type Found struct {
	Jobs []Job
	// Next is the Before with which to go on, or 0 at the end of the table.
	Next int64
	// OutOfTime reports that the page is not full, but that the jobs before Next have not been looked at.
	OutOfTime bool
}

// Time is when a job failed or completed, if that is how it stands, and otherwise when it was created.
func (j Job) Time() time.Time {
	ended := map[string]*time.Time{"completed": j.CompletedAt, "failed": j.FailedAt, "buried": j.FailedAt}[j.Status]
	return *cmp.Or(ended, j.CreatedAt, &time.Time{})
}

const longestCause = 200

var (
	// word leaves out the scripts that have no spaces, in which one digit would make a star of a whole sentence.
	word        = regexp.MustCompile(`[\w\p{Latin}]+(?:[-.,+@]+[\w\p{Latin}]+)*`)
	unprintable = regexp.MustCompile(`\pC+`)
	stars       = regexp.MustCompile(`\*(?:, #?\*)+`)
	// letterID is an id that happens to have no digit, such as cus_NffrFeUfNVxHib.
	letterID = regexp.MustCompile(`^[a-z]+_[a-z]*[A-Z][a-zA-Z]{8,}$`)
)

// CauseOf is the first line of an error, with a star for each number, id and e-mail address, or list of them.
func CauseOf(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line = word.ReplaceAllStringFunc(line[:min(len(line), 10*longestCause)], func(w string) string {
		if strings.ContainsAny(w, "0123456789@") || (strings.Contains(w, "_") && letterID.MatchString(w)) {
			return "*"
		}
		return w
	})
	line = unprintable.ReplaceAllString(line, " ") // a cause is copied from a terminal
	line = stars.ReplaceAllString(line, "*")
	return cmp.Or(strings.TrimSpace(strings.ToValidUTF8(line[:min(len(line), longestCause)], "")), "(no message)")
}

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
	key, at := [2]string{Fold(job.Handler), job.Cause()}, job.Time()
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
