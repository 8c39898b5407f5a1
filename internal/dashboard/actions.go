package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/queuety-worker/queuety-worker/jobs"
)

const mostBodyBytes = 4 << 10

// action answers with the sentence that do returns, and lets the next overview show the change.
func (d *dashboard) action(do func(*http.Request) (string, error)) endpoint {
	return d.uncached(func(r *http.Request) (any, error) {
		defer d.overview.forget()
		message, err := do(r)
		return map[string]string{"message": message}, err
	})
}

func (d *dashboard) retry(r *http.Request) (string, error) {
	job, err := d.findJob(r, 0)
	if err != nil {
		return "", err
	}
	// A page that is out of date must not run a completed job again.
	was, err := d.store.Retry(r.Context(), job.ID, failedStatuses...)
	if err == nil && !slices.Contains(failedStatuses, was) {
		err = refuse(http.StatusConflict, "Job #%d is %s, so it was not retried.", job.ID, cmp.Or(was, "gone"))
	}
	return fmt.Sprintf("Job #%d scheduled for retry.", job.ID), err
}

func (d *dashboard) pause(r *http.Request) (string, error) {
	queue, err := queueIn(r)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Queue '%s' paused.", queue), d.store.Pause(r.Context(), queue)
}

func (d *dashboard) resume(r *http.Request) (string, error) {
	queue, err := queueIn(r)
	if err != nil {
		return "", err
	}
	_, err = d.store.Resume(r.Context(), queue)
	return fmt.Sprintf("Queue '%s' resumed.", queue), err
}

// queueIn reads the name from the body, since a path cannot carry one such as "..".
func queueIn(r *http.Request) (string, error) {
	var body struct{ Queue string }
	if json.NewDecoder(io.LimitReader(r.Body, mostBodyBytes)).Decode(&body) != nil || body.Queue == "" {
		return "", refuse(http.StatusBadRequest, `The body must name a queue, as in {"queue":"default"}.`)
	}
	if err := (jobs.Request{Handler: "any", Queue: body.Queue}).Validate(); err != nil {
		return "", refuse(http.StatusBadRequest, "That is no queue: %v.", err)
	}
	return body.Queue, nil
}
