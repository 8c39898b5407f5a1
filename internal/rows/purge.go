package rows

import "time"

// PurgeQuery says which log rows are old enough to delete.
type PurgeQuery struct {
	Age time.Duration
	// Declared are the limits in today's code, which no worker may have stored yet.
	Declared []Rule
}
