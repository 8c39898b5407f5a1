package rows

import (
	"slices"
	"time"
)

// Fleet is who is working on a site.
type Fleet struct {
	Members []Member
	// Others are the running jobs that no member holds, such as those of the plugin's workers.
	Others []RunningJob
}

// Member is a worker, as it last reported.
type Member struct {
	Worker
	Queues    []string
	StartedAt time.Time // UTC
	// Silence is the time since its last report. It is Alive while that is less than Grace.
	Silence time.Duration
	Alive   bool
	// Abilities is nil for a worker that has not said what it can run.
	Abilities *Abilities
	// Jobs include the quick ones that it has claimed ahead of a free slot.
	Jobs []RunningJob
	// Returned are those that take no slot any more, and wait for the end of their PHP processes.
	Returned []RunningJob
}

// Serves reports whether the member is alive and works the queue.
func (m Member) Serves(queue string) bool {
	return m.Alive && slices.ContainsFunc(m.Queues, func(name string) bool { return Fold(name) == Fold(queue) })
}

// Abilities is what a worker can run. Its JSON is a stored format.
type Abilities struct {
	PHP        bool     `json:"php"`
	GoHandlers []string `json:"go_handlers"`
	// Problem says which jobs it cannot run for now, and why.
	Problem string `json:"problem,omitempty"`
}

// InMaintenance is the problem that stops Go jobs too.
const InMaintenance = "It runs nothing: the site is in maintenance, or being deployed."

// Problem is that of a live member's abilities.
func (m Member) Problem() string {
	if m.Abilities == nil || !m.Alive {
		return ""
	}
	return m.Abilities.Problem
}

// RunningJob is a job whose status is processing.
type RunningJob struct {
	ID      int64
	Handler string
	Queue   string
	Attempt int
	// For is the time since it was claimed.
	For time.Duration
}
