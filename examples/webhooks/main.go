// Command webhooks is queuety-worker with two Go handlers, which tell other systems about an order.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
)

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "announce_order", announceOrder)
	jobs.Register(reg, "post_webhook", postWebhook,
		jobs.RateLimit(60, time.Minute), jobs.MaxAttempts(5), jobs.Timeout(30*time.Second),
		jobs.IgnoreOutages()) // one receiver that is down must not hold the others
	app.Main(reg)
}

// announcement is the payload of announce_order. Keys that it lacks are ignored.
type announcement struct {
	OrderID int64    `json:"order_id"`
	URLs    []string `json:"urls"`
}

// webhook is the payload of post_webhook.
type webhook struct {
	OrderID int64  `json:"order_id"`
	URL     string `json:"url"`
}

// announceOrder gives each receiver a job of its own, so that one that is down is retried alone.
func announceOrder(ctx context.Context, job *jobs.Job, order announcement) error {
	for _, url := range order.URLs {
		_, err := jobs.Dispatch(ctx, jobs.Request{
			Handler: "post_webhook",
			Payload: webhook{OrderID: order.OrderID, URL: url},
			Queue:   job.Queue,
			Unique:  true, // a second attempt adds no twin of a job that is still waiting
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// client tells the worker when a receiver asks for a pause.
var client = &http.Client{Transport: jobs.Transport(nil)}

func postWebhook(ctx context.Context, _ *jobs.Job, hook webhook) error {
	body, err := json.Marshal(map[string]int64{"order_id": hook.OrderID})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return jobs.Bury(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		// A plain error is retried: when the receiver has said, at no cost in attempts, or else with backoff.
		return fmt.Errorf("the receiver answered %s", response.Status)
	case status >= http.StatusBadRequest:
		// No further attempt would help.
		return jobs.Bury(fmt.Errorf("the receiver answered %s", response.Status))
	}
	return nil
}
