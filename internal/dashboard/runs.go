package dashboard

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

type runPage struct {
	Now  int64     `json:"now"`
	Runs []runView `json:"runs"`
	// Next is the id before which the next page starts. OutOfTime reports that the search stopped there.
	Next      int64 `json:"next,string,omitempty"`
	OutOfTime bool  `json:"outOfTime"`
}

// runView has its times in Unix seconds, and its lengths of time in seconds.
type runView struct {
	ID        int64    `json:"id,string"`
	Hook      string   `json:"hook"`
	Kind      string   `json:"kind"`
	Outcome   string   `json:"outcome"`
	Attempt   int      `json:"attempt"`
	Due       int64    `json:"due"`
	Started   int64    `json:"started"`
	Duration  *float64 `json:"duration"`
	Waited    *float64 `json:"waited"`
	WaitedFor string   `json:"waitedFor"`
	Arguments string   `json:"arguments"`
	Error     string   `json:"error"`
	CanRetry  bool     `json:"canRetry"`
	RetryID   int64    `json:"retryId,string,omitempty"`
}

type runDetail struct {
	runView
	Now        int64  `json:"now"`
	Plugin     string `json:"plugin"`
	Group      string `json:"group"`
	ActionID   int64  `json:"actionId,string,omitempty"`
	Ended      int64  `json:"ended"`
	MemoryKB   *int64 `json:"memoryKB"`
	Class      string `json:"class"`
	Trace      string `json:"trace"`
	Printed    string `json:"printed"`
	WhyNoRetry string `json:"whyNoRetry"`
}

func runOf(run admin.Run) runView {
	arguments, _ := run.ArgumentsText()
	return runView{
		ID: run.ID, Hook: run.Hook, Kind: string(run.Kind), Outcome: string(run.Outcome), Attempt: run.Attempt,
		Due: unix(&run.DueAt, 0), Started: unix(&run.StartedAt, 0), Duration: seconds(run.Duration()), Waited: seconds(run.Wait()), WaitedFor: run.WaitedFor,
		Arguments: admin.FirstLine(arguments, errorExcerptBytes), Error: admin.FirstLine(run.Failure.Message, errorExcerptBytes),
		CanRetry: run.HasFailed() && run.WhyNoRetry() == "", RetryID: run.RetryID,
	}
}

func (d *dashboard) listRuns(r *http.Request) (_ any, err error) {
	query := admin.RunQuery{Failed: r.FormValue("failed") != "", Search: strings.ToValidUTF8(strings.TrimSpace(r.FormValue("search")), "\uFFFD"), Limit: pageSize}
	if query.Hook, err = hookIn(r); err != nil {
		return nil, err
	}
	if query.Before, err = strconv.ParseInt(cmp.Or(r.FormValue("before"), "0"), 10, 64); err != nil {
		return nil, refuse(http.StatusBadRequest, "A page starts before a run's id, not before %q.", r.FormValue("before"))
	}
	if r.FormValue("few") != "" {
		query.Limit = groupsShown
	}
	found, err := admin.SearchRuns(r.Context(), d.DB, query, searchTime)
	return runPage{Now: time.Now().Unix(), Runs: convert(found.Runs, runOf), Next: found.Next, OutOfTime: found.OutOfTime}, err
}

func (d *dashboard) findRun(r *http.Request) (admin.Run, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return admin.Run{}, refuse(http.StatusNotFound, "There is no run %q.", r.PathValue("id"))
	}
	return admin.ReadRun(r.Context(), d.DB, id)
}

func (d *dashboard) showRun(r *http.Request) (any, error) {
	run, err := d.findRun(r)
	if err != nil {
		return nil, err
	}
	detail := runDetail{
		runView: runOf(run), Now: run.Now.Unix(), Plugin: run.Plugin, Group: run.Group, ActionID: run.ActionID, Ended: unix(&run.EndedAt, 0),
		MemoryKB: run.MemoryKB, Class: run.Failure.Class, Trace: run.Failure.Trace, Printed: run.Printed,
	}
	arguments, _ := run.ArgumentsText()
	if detail.Arguments, detail.Error = cut(&arguments, database.TextBytes), run.Failure.Message; run.HasFailed() && run.RetryID == 0 {
		detail.WhyNoRetry = run.WhyNoRetry()
	}
	return detail, nil
}

// retryRun takes only a run that has failed, as the pages offer.
func (d *dashboard) retryRun(r *http.Request) (string, error) {
	run, err := d.findRun(r)
	if err != nil {
		return "", err
	} else if !run.HasFailed() {
		return "", refuse(http.StatusConflict, "Run #%d has not failed, so it was not retried.", run.ID)
	}
	return describe(admin.RetryRun(r.Context(), d.DB, run))
}
