package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/jobs"
)

const (
	mostBodyBytes  = 4 << 10
	actionPatience = 2 * time.Minute
)

// action answers with the sentence that do returns, and lets the next overview show the change.
// A statement that is given up on may still take effect, so once it has begun it waits long to learn the outcome.
func (d *dashboard) action(do func(*http.Request) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), actionPatience)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(actionPatience + patience)) // or else the page calls the outcome unknown
		endpoint(func(brief *http.Request) (any, error) {
			if d.connections.Acquire(brief.Context(), 1) != nil {
				return nil, refuse(http.StatusTooManyRequests, "Nothing was changed, because the database has yet to answer earlier requests.")
			}
			defer d.connections.Release(1)
			defer d.overview.forget()
			defer d.hooks.forget()
			message, err := do(r.WithContext(ctx))
			if ctx.Err() != nil && err != nil {
				err = fmt.Errorf("no answer within %s", actionPatience)
			}
			return map[string]string{"message": message}, err
		}).ServeHTTP(w, r)
	}
}

func (d *dashboard) retry(r *http.Request) (string, error) {
	job, err := d.findJob(r, 0)
	if err != nil {
		return "", err
	}
	if why := job.WhyNoRetry(); why != "" {
		return "", refuse(http.StatusConflict, "%s", why)
	}
	// A page that is out of date must not run a completed job again.
	was, err := admin.Retry(r.Context(), d.DB, job.ID, failedStatuses...)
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
	return fmt.Sprintf("Queue '%s' paused.", queue), admin.Pause(r.Context(), d.DB, queue)
}

func (d *dashboard) resume(r *http.Request) (string, error) {
	queue, err := queueIn(r)
	if err != nil {
		return "", err
	}
	_, err = admin.Resume(r.Context(), d.DB, queue)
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
