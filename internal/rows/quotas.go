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

// Meter names what is counted or held. It is a stored format.
type Meter string

// Charge is what an attempt takes from one quota.
type Charge struct {
	Quota *Quota
	Meter Meter
	Units int64
}

// Key returns the value of the job's field.
func (c Charge) Key() string {
	return string(c.Meter[len(c.Quota.Name)+1:])
}
