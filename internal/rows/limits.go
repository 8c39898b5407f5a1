package rows

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Source is where a rate limit comes from.
type Source string

// The sources.
const (
	FromOperator   Source = "operator"
	FromDispatch   Source = "dispatch"
	FromBoot       Source = "boot"
	FromPayload    Source = "payload"
	FromMiddleware Source = "middleware"
	FromConfig     Source = "config"
)

// Precedence lists the sources, strongest first.
var Precedence = []Source{FromOperator, FromDispatch, FromBoot, FromPayload, FromMiddleware, FromConfig}

// Rule is a handler's rate limit according to one source.
type Rule struct {
	Handler string
	Source  Source
	Limit   policy.Limit
	// Lifetime is how much longer the rule holds. Zero is for ever.
	Lifetime time.Duration
}

// UsageQuery asks how much of a handler's rate limit is in use.
type UsageQuery struct {
	Handler string
	// Asker is a running job that is not to be counted, because it is the one that wants to know.
	Asker int64
}

// Usage is the state of a rate limit.
type Usage struct {
	Rule Rule
	// Completed and Running hold the places. Completed is counted no further than the limit.
	Completed int
	Running   int
	// Full reports that no job can start, and Wait for how long.
	Full bool
	Wait time.Duration
}

// Quota is a definition that is in force.
type Quota struct {
	policy.Quota
	Source   Source
	Handlers []string
	Hooks    []string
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
