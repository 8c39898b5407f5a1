package rows

import "time"

// Server is what a database server says about itself and about our session.
type Server struct {
	Version  string
	Account  string
	Database string
	// Cipher is empty without TLS.
	Cipher   string
	ReadOnly bool `db:"read_only"`
	// LogsStatements reports a binary log in the format that refuses writes under READ COMMITTED.
	LogsStatements bool `db:"logs_statements"`

	// Offset and LaterOffset are how far its clock is from UTC, now and in half a year, in minutes.
	Offset      int `db:"offset_now"`
	LaterOffset int `db:"offset_later"`
	// Skew is how far its UTC is ahead of this machine's.
	Skew time.Duration
}

// Cap is a server's bound on connections.
type Cap struct {
	// Setting names it for people.
	Setting    string
	Used, Most int
}

// A worker opens at most these many connections, PHP's aside: with room to spare, and under a tight cap.
// Either is enough for any number of slots, because claims and results are batched.
const (
	UsualConnections  = 9
	FewestConnections = 6
)

// Flaw is something that a table lacks.
type Flaw struct {
	Problem string
	Fix     string
	// StopsWork is false if a worker runs ordinary jobs in spite of it.
	StopsWork bool
}

// Grant is a privilege on a table.
type Grant struct {
	Privilege, Table string
	// Essential reports that no job can be worked without it.
	Essential bool
}

// Demand is the pending jobs of one handler on one queue. A schedule counts as none.
type Demand struct {
	Queue   string
	Handler string
	Jobs    int64
	// OfWorkflow reports steps, whose handlers the plugin's engine finds.
	OfWorkflow bool `db:"of_workflow"`
}

// Supply is what the fleet's tables say is being served.
type Supply struct {
	// Queues are the lists of the live workers, one for each.
	Queues []string
	// GoHandlers gives how long ago a worker with each Go handler last reported.
	GoHandlers map[string]time.Duration
}
