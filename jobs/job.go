// Package jobs is what a program needs to write Queuety handlers in Go: a registry of typed handlers,
// the errors that steer a job's fate, dispatching, and the plugin's payload formats.
package jobs

import "encoding/json"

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
