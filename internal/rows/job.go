package rows

import (
	"fmt"
	"time"
)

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

// LogEvents are those that a log row can have.
var LogEvents = []string{
	"started", "completed", "failed", "buried", "retried", "debug",
	"workflow_started", "workflow_completed", "workflow_failed", "workflow_paused", "workflow_resumed",
	"workflow_cancelled", "workflow_rewound", "workflow_forked", "workflow_deadline_exceeded",
}

// Log is a log row as an operator sees it. A nil field is NULL.
type Log struct {
	ID         int64
	Event      string
	Handler    string
	Queue      string
	JobID      *int64 `db:"job_id"`
	WorkflowID *int64 `db:"workflow_id"`
	StepIndex  *int64 `db:"step_index"`
	Attempt    *int64
	DurationMS *int64  `db:"duration_ms"`
	Error      *string `db:"error_message"`
	ErrorClass *string `db:"error_class"`
	Trace      *string `db:"error_trace"`
	// Context is JSON.
	Context   *string
	CreatedAt *time.Time `db:"created_at"`
}

// LogQuery picks the log rows that meet all its conditions. A zero field picks all, except for Limit.
type LogQuery struct {
	JobID      int64
	WorkflowID int64
	Handler    string
	Event      string
	// Since is a time on the database's clock.
	Since       time.Time
	OldestFirst bool
	Limit       int
}

// HandlerMetrics sum up a handler's attempts. The times are those of the completed ones.
type HandlerMetrics struct {
	Handler   string
	Completed int64
	Failed    int64
	AverageMS float64
	P95MS     int64
}

// Withdrawal is what came of burying or deleting a job by hand.
type Withdrawal struct {
	// Job is the row as it was, or nil if there is none.
	Job *Job
	// Ours reports that one of our workers had claimed it.
	Ours bool
}

// Surroundings are the facts outside a pending job's row that decide whether it can be claimed.
type Surroundings struct {
	Paused bool
	// WorkflowStatus is empty if the job has no workflow, or that is gone.
	WorkflowStatus string `db:"workflow_status"`
	BatchCancelled bool   `db:"batch_cancelled"`
	// Ahead counts the due jobs before it in its queue. MoreAhead reports that the count was cut short.
	Ahead     int
	MoreAhead bool `db:"more_ahead"`
}
