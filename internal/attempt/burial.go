package attempt

// BurialHook is the action that tells a site of each burial.
const BurialHook = "queuety_worker_job_buried"

// Burial is what the listeners of [BurialHook] are told. Its JSON is a stored format, and Job and Cause are their arguments.
type Burial struct {
	// ID is its row in the table of burials.
	ID  int64 `json:"-"`
	Job struct {
		ID         int64  `json:"id"`
		Queue      string `json:"queue"`
		Handler    string `json:"handler"`
		Attempts   int    `json:"attempts"`
		WorkflowID *int64 `json:"workflow_id"`
		BatchID    *int64 `json:"batch_id"`
	} `json:"job"`
	Cause struct {
		Message string `json:"message"`
		Class   string `json:"class"`
	} `json:"cause"`
	// Created is the job's created_at as a number.
	Created int64 `json:"created"`
}
