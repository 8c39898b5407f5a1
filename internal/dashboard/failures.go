package dashboard

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

const groupsShown = 10

// failures sums up all the buried jobs that match, on whichever page they are.
type failures struct {
	Jobs   int            `json:"jobs"`
	Groups []failureGroup `json:"groups"`
	// Others are the jobs in none of the groups.
	Others    int64 `json:"others"`
	Retryable int   `json:"retryable"`
	// Selection comes back in the request to retry them.
	Selection selection `json:"selection"`
}

// selection is an admin.Selection that is small enough to go with each refresh.
type selection struct {
	// Gaps are those between the ids, as varints.
	Gaps        []byte    `json:"gaps"`
	LastFailure time.Time `json:"lastFailure"`
}

// mostSelectionBytes has room for the longest varints in base64.
const mostSelectionBytes = 2 * binary.MaxVarintLen64 * admin.MostCounted

func pack(counted admin.Selection) selection {
	packed, previous := selection{LastFailure: counted.LastFailure}, int64(0)
	for _, id := range counted.IDs {
		packed.Gaps, previous = binary.AppendVarint(packed.Gaps, id-previous), id
	}
	return packed
}

func (s selection) unpack() (counted admin.Selection, isValid bool) {
	counted.LastFailure = s.LastFailure
	for id, rest := int64(0), s.Gaps; len(rest) > 0; {
		gap, size := binary.Varint(rest)
		if id += gap; size <= 0 {
			return counted, false
		}
		counted.IDs, rest = append(counted.IDs, id), rest[size:]
	}
	return counted, len(counted.IDs) > 0 && len(counted.IDs) <= admin.MostCounted
}

type failureGroup struct {
	Handler string `json:"handler"`
	Cause   string `json:"cause"`
	Jobs    int64  `json:"jobs"`
	First   int64  `json:"first"`
	Last    int64  `json:"last"`
}

// listBuried has the latest failure first. No index has that order, so it reads all matches.
func (d *dashboard) listBuried(r *http.Request, query admin.JobQuery, clock admin.Clock) (jobPage, error) {
	skip, err := strconv.Atoi(cmp.Or(r.FormValue("skip"), "0"))
	if err != nil || skip < 0 {
		return jobPage{}, refuse(http.StatusBadRequest, "A page skips a number of jobs, not %q.", r.FormValue("skip"))
	}
	var grouped admin.Failures
	var counted admin.Selection
	var jobs []jobSummary
	query.Limit = admin.MostCounted
	next, err := admin.Walk(r.Context(), d.DB, query, searchTime, func(job admin.Job) {
		grouped.Add(job)
		counted.Add(job)
		jobs = append(jobs, summaryOf(job, clock))
	})
	slices.SortStableFunc(jobs, func(a, b jobSummary) int { return cmp.Compare(b.At, a.At) })
	groups, others := grouped.Largest(groupsShown)
	rest := jobs[min(skip, len(jobs)):]
	page := jobPage{Now: clock.Now, Jobs: append([]jobSummary{}, rest[:min(len(rest), pageSize)]...), More: len(rest) > pageSize, StoppedAt: next}
	page.Failures = &failures{
		Jobs: len(jobs), Others: others, Retryable: len(counted.IDs), Selection: pack(counted),
		Groups: convert(groups, func(g admin.Failure) failureGroup {
			return failureGroup{g.Handler, g.Cause, g.Jobs, unix(&g.First, clock.Offset), unix(&g.Last, clock.Offset)}
		}),
	}
	return page, err
}

// retryAll takes the jobs that a page has counted, and no filter, which would by now pick others.
func (d *dashboard) retryAll(r *http.Request) (string, error) {
	var asked selection
	err := json.NewDecoder(io.LimitReader(r.Body, mostSelectionBytes)).Decode(&asked)
	counted, isValid := asked.unpack()
	if err != nil || !isValid {
		return "", refuse(http.StatusBadRequest, "The body must be the selection that came with a list of buried jobs. Reload the page.")
	}
	retried, err := admin.RetryBuried(r.Context(), d.DB, counted)
	message := fmt.Sprintf("Retried %d of the %d jobs that were counted.", retried, len(counted.IDs))
	if retried < int64(len(counted.IDs)) {
		message += " The others have changed since, and were left alone."
	}
	return message, err
}
