// Package admin has what the commands and the dashboard both ask of a site's tables, and do to them.
package admin

import (
	"cmp"
	"fmt"
	"time"
)

// Time is when a job failed or completed, if that is how it stands, and otherwise when it was created.
func (j Job) Time() time.Time {
	ended := map[string]*time.Time{"completed": j.CompletedAt, "failed": j.FailedAt, "buried": j.FailedAt}[j.Status]
	return *cmp.Or(ended, j.CreatedAt, &time.Time{})
}

// Statuses are those that a job can have.
var Statuses = []string{"pending", "processing", "completed", "failed", "buried"}

// Job is a job's row as an operator sees it, without the payload. A nil field is NULL.
// AvailableAt is UTC. The other times are what the database's clock showed, labelled as UTC.
type Job struct {
	ID          int64
	Queue       string
	Handler     string
	Status      string
	Priority    int
	Attempts    int
	MaxAttempts int        `db:"max_attempts"`
	CreatedAt   *time.Time `db:"created_at"`
	AvailableAt *time.Time `db:"available_at"`
	ReservedAt  *time.Time `db:"reserved_at"`
	CompletedAt *time.Time `db:"completed_at"`
	FailedAt    *time.Time `db:"failed_at"`
	Error       *string    `db:"error_message"`
	WorkflowID  *int64     `db:"workflow_id"`
	StepIndex   *int64     `db:"step_index"`
	DependsOn   *int64     `db:"depends_on"`
	BatchID     *int64     `db:"batch_id"`
	Group       *string    `db:"concurrency_group"`
	GroupLimit  *int       `db:"concurrency_limit"`
	Cost        int64      `db:"cost_units"`
	// WorkflowEnd is "failed", "cancelled", "completed" or "missing" for a step whose workflow runs no more,
	// and "resumed" for one that a later job has replaced.
	WorkflowEnd string `db:"workflow_end"`
}

// WhyNoRetry is a sentence if a retry would leave the job pending for ever, or run a step twice.
func (j Job) WhyNoRetry() string {
	switch j.WorkflowEnd {
	case "":
		return ""
	case "resumed":
		return fmt.Sprintf("Job #%d is a step of workflow #%d, which was resumed with a later job for that step.", j.ID, *j.WorkflowID)
	case "failed":
		return fmt.Sprintf("Job #%d is a step of workflow #%d, which has failed. Resume that with `wp queuety workflow retry %[2]d`.", j.ID, *j.WorkflowID)
	}
	return fmt.Sprintf("Job #%d is a step of workflow #%d, which is %s, so it cannot run again.", j.ID, *j.WorkflowID, j.WorkflowEnd)
}

// JobDetail is a job with its long columns.
type JobDetail struct {
	Job
	PayloadSize int64 `db:"payload_size"`
	// Payload is as stored, or nil if it is larger than was asked for.
	Payload []byte
	// Progress is the JSON of the handler's last heartbeat.
	Progress *string `db:"heartbeat_data"`
}
