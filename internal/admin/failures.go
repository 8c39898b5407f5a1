package admin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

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
