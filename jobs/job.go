// Package jobs is what a program needs to write Queuety handlers in Go: a registry of typed handlers,
// the errors that steer a job's fate, dispatching, and the plugin's payload formats.
package jobs

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/native"
)

// Job describes the attempt that a handler is making.
type Job struct {
	ID       int64
	Queue    string
	Handler  string
	Priority Priority
	// Attempt counts from 1. If the attempt numbered MaxAttempts fails, the job is buried.
	Attempt     int
	MaxAttempts int
	// Payload is the whole payload as JSON, with the plugin's reserved keys.
	Payload json.RawMessage
}

// Priority orders the jobs of one queue, highest first.
type Priority int

// The plugin's priorities.
const (
	PriorityLow Priority = iota
	PriorityNormal
	PriorityHigh
	PriorityUrgent
)

// Progress stores a value in the heartbeat_data of the running job, as Heartbeat::beat does in PHP.
// ctx must be the handler's, and progress must encode as a JSON object or list. Each call is a write.
//
// There is no need to call it to keep a long job alive: the worker renews its claims by itself.
func Progress(ctx context.Context, progress any) error {
	s, err := native.ScopeOf[Request](ctx)
	if err != nil {
		return fmt.Errorf("report progress: %w", err)
	}
	encoded, err := EncodePayload(progress)
	if err != nil {
		return fmt.Errorf("report progress: %w", err)
	}
	return s.Host.SaveProgress(ctx, s.Job, encoded)
}
