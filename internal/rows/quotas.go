package rows

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Quota is a definition that is in force.
type Quota struct {
	policy.Quota
	Source   Source
	Handlers []string
	// Keep is the longest window of any definition with this name, since they share their counts.
	Keep time.Duration
}

// Bucket names what is counted or held, such as one key of a quota. It is a stored format, in the columns named meter.
type Bucket string

// Charge is what an attempt takes from one quota.
type Charge struct {
	Quota  *Quota
	Bucket Bucket
	Units  int64
}

// Key returns the value of the job's field.
func (c Charge) Key() string {
	return string(c.Bucket[len(c.Quota.Name)+1:])
}
