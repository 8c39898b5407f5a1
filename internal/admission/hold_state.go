package admission

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Asker is who has asked for a hold. It is empty for one that an earlier release stored.
type Asker string

// The askers.
const (
	ByOperator Asker = "operator"
	// ByHandler is the action queuety_worker_retry_after, or jobs.RetryAfter.
	ByHandler Asker = "handler"
	ByAPI     Asker = "api"
	ByOutage  Asker = "outage"
)

// Cause is who has asked for the end that a hold now has. An API and an outage have a Host, and a Status if that answered.
type Cause struct {
	By     Asker  `json:"by,omitempty"`
	Status int    `json:"status,omitempty"`
	Host   string `json:"host,omitempty"`
}

// HoldState is a hold that is in force. Its JSON is a stored format.
type HoldState struct {
	Bucket rows.Bucket `json:"-"`
	// Until is by this machine's clock. In an outage it is when the next job may be tried, and so may have passed.
	Until time.Time `json:"-"`
	Cause
	// Since is when the asker began to hold, or when the outage began.
	Since time.Time `json:"since,omitzero"`
	// Tried are the jobs that have failed in an outage, the latest last, and Failures is how many attempts have been reported.
	Tried    []int64 `json:"tried,omitempty"`
	Failures int     `json:"failures,omitempty"`
}

// readHold returns nil for a bucket that is not held.
func readHold(bucket rows.Bucket, left time.Duration, state []byte) *HoldState {
	if len(state) == 0 {
		return nil
	}
	h := &HoldState{Bucket: bucket, Until: time.Now().Add(left)}
	_ = json.Unmarshal(state, h) // without its cause it still holds
	return h
}

// IsOutage reports that only a job's success ends the hold, whoever else has lengthened it.
func (h *HoldState) IsOutage() bool {
	return h != nil && len(h.Tried) > 0
}

// Left is how long it is until a job may start.
func (h *HoldState) Left() time.Duration {
	if h == nil {
		return 0
	}
	return max(time.Until(h.Until), 0)
}

// Subject names what is held: a "handler", a "hook", a whole "quota", or a "key" of the quota of that name.
func (h *HoldState) Subject() (kind, name, key string) {
	first, rest, _ := strings.Cut(string(h.Bucket), ":")
	if kind, isWhole := strings.CutPrefix(first, "!"); isWhole {
		return kind, rest, ""
	}
	return "key", first, rest
}

// Why completes a sentence such as "It is held", without its full stop.
func (h *HoldState) Why() string {
	signal := attempt.Signal{Status: h.Status, Host: h.Host}
	why := map[Asker]string{
		ByOperator: " by an operator",
		ByHandler:  ", because a handler asked to retry later",
		ByAPI:      ", because " + signal.String(),
		ByOutage:   ", because " + signal.String(),
	}[h.By]
	if h.IsOutage() {
		why += fmt.Sprintf(". In this outage, at least %d attempts have failed since %s UTC, so one job at a time is tried until one succeeds",
			h.Failures, h.Since.UTC().Format(time.DateTime))
	}
	return why
}

// Sentence is Why by itself, and empty without a hold.
func (h *HoldState) Sentence() string {
	if h == nil {
		return ""
	}
	return "Held" + h.Why() + "."
}

// wait is that of the jobs which the hold stops. subject is what is held, such as "handler".
func (h *HoldState) wait(subject string) Wait {
	left := h.Left()
	return Wait{Reason: "hold", For: left, Describe: func() (string, string) {
		phrase, when := "the hold on the "+subject, untilWhen(left)
		if h.IsOutage() {
			phrase, when = "the end of an outage of "+h.Host, strings.Replace(when, "That lasts until", "The next is tried at", 1)
		}
		return phrase, fmt.Sprintf("The %s is held%s.%s", subject, h.Why(), when)
	}}
}
