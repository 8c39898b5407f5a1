// Package webhook sends the plugin's job events to the URLs in its webhooks table, beside the work.
package webhook

import (
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// The fields are in the order of the plugin's bodies.
type (
	body struct {
		Event     string `json:"event"`
		Data      data   `json:"data"`
		Timestamp string `json:"timestamp"`
	}
	data struct {
		JobID        int64   `json:"job_id"`
		Handler      string  `json:"handler"`
		Queue        string  `json:"queue"`
		DurationMS   *int64  `json:"duration_ms,omitempty"`
		Attempt      int     `json:"attempt,omitempty"`
		ErrorMessage *string `json:"error_message,omitempty"`
	}
)

// longestMessage is as much of an error as the logs table keeps.
const longestMessage = 65535

// Announce queues the events of a write that has been committed. It never blocks.
func (s *Sender) Announce(write *rows.Write) {
	if len(write.Webhooks) == 0 {
		return
	}
	for _, entry := range write.Entries {
		event, found := eventOf(entry)
		if !found || len(write.Webhooks[event.Event]) == 0 {
			continue
		}
		encoded, err := jobs.EncodePayload(event)
		if err != nil {
			s.log.Error("could not encode a webhook", "job", entry.Job.ID, "error", err)
			continue
		}
		for _, url := range write.Webhooks[event.Event] {
			s.enqueue(url, entry.Job.ID, encoded)
		}
	}
}

func eventOf(entry *rows.Entry) (event body, found bool) {
	job := entry.Job
	message := strings.ToValidUTF8(entry.Failure.Message[:min(len(entry.Failure.Message), longestMessage)], "\uFFFD")
	event = body{
		Data:      data{JobID: job.ID, Handler: job.Handler.Name, Queue: job.Queue},
		Timestamp: time.Now().UTC().Format(time.RFC3339),
	}
	switch {
	case !entry.Applied:
	case entry.Event == rows.Completed:
		event.Event, event.Data.DurationMS = "job.completed", new(entry.Duration.Milliseconds())
	case entry.Event == rows.Retried:
		event.Event, event.Data.Attempt, event.Data.ErrorMessage = "job.failed", job.Attempt, &message
	case entry.Event == rows.Buried, entry.Event == rows.StaleBuried && job.BatchID != nil:
		event.Event, event.Data.ErrorMessage = "job.buried", &message
	}
	return event, event.Event != ""
}
