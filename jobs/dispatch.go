package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/native"
)

// mostAttempts is the largest number that the plugin's attempt columns hold.
const mostAttempts = math.MaxUint8

// Request is a job to dispatch, to a Go handler or a PHP one. Only Handler is required.
type Request struct {
	Handler string
	// Payload is anything that encodes as a JSON object or list. See [EncodePayload].
	Payload any
	// Queue defaults to "default".
	Queue    string
	Priority Priority
	// Delay is rounded up to whole seconds.
	Delay time.Duration
	// MaxAttempts defaults to 3. A handler's own setting overrules it.
	MaxAttempts int
	// DependsOn holds the job until the job with this id has completed.
	DependsOn int64
	// Unique returns the id of a pending or running job with this handler and payload, if there is one.
	Unique bool
	// Group and GroupLimit start the job only while fewer than GroupLimit jobs of Group are running.
	Group      string
	GroupLimit int
	// Cost counts against the site's cost budgets. It defaults to 1.
	Cost int
}

// Validate reports what would keep the request from being stored, its payload aside.
func (r Request) Validate() error {
	mistakes := []error{
		checkName("handler", r.Handler, longestHandler),
		checkName("queue", cmp.Or(r.Queue, "default"), longestQueue),
		checkRange("priority", int64(r.Priority), 0, int64(PriorityUrgent)),
		checkRange("attempt limit", int64(r.MaxAttempts), 0, mostAttempts),
		checkRange("id to depend on", r.DependsOn, 0, math.MaxInt64),
		checkRange("cost", int64(r.Cost), 0, math.MaxUint32),
	}
	if r.Group != "" || r.GroupLimit != 0 {
		mistakes = append(mistakes, checkGroup(r.Group, r.GroupLimit))
	}
	return errors.Join(mistakes...)
}

func checkGroup(name string, limit int) error {
	return errors.Join(checkName("group", name, longestGroup), checkRange("group limit", int64(limit), 1, math.MaxUint16))
}

func checkRange(what string, n, least, most int64) error {
	if n < least || n > most {
		return fmt.Errorf("the %s is %d, but must be from %d to %d", what, n, least, most)
	}
	return nil
}

// WithDefaults fills what request leaves open from the options of its handler, if that is registered here.
func (r *Registry) WithDefaults(request Request) Request {
	defaults := (*native.Registry)(r).Find(request.Handler).Defaults
	request.MaxAttempts = cmp.Or(request.MaxAttempts, defaults.MaxAttempts)
	request.Cost = cmp.Or(request.Cost, defaults.Cost)
	if request.Group == "" {
		request.Group, request.GroupLimit = defaults.Group, cmp.Or(request.GroupLimit, defaults.GroupLimit)
	}
	return request
}

// Dispatch queues a job from inside a handler, whose context ctx must be, and returns its id.
// Elsewhere, use wpdb.DB.Dispatch.
func Dispatch(ctx context.Context, request Request) (int64, error) {
	s, err := native.ScopeOf[Request](ctx)
	if err != nil {
		return 0, fmt.Errorf("dispatch: %w; use wpdb.DB.Dispatch", err)
	}
	return s.Host.Dispatch(ctx, (*Registry)(s.Registry).WithDefaults(request))
}
