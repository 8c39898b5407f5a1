// Package waiting says why a job is not running. It asks the questions that a worker asks before it claims one.
package waiting

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// Kind names a reason for scripts, which may rely on it.
type Kind string

// The kinds, beside the reasons of the limiter's rules.
const (
	Delayed   Kind = "delayed"
	Paused    Kind = "paused"
	Parent    Kind = "parent"
	Workflow  Kind = "workflow"
	Cancelled Kind = "batch_cancelled"
	NoWorker  Kind = "no_worker"
	NoHandler Kind = "no_handler"
	// Turn is the reason of a pending job that has no other.
	Turn Kind = "turn"
	// EarlierQueue takes its place while every worker has jobs of another queue to run first.
	EarlierQueue Kind = "earlier_queue"
	// Running, Abandoned and Buried are about jobs that are not pending.
	Running   Kind = "running"
	Abandoned Kind = "abandoned"
	Buried    Kind = "buried"
)

// Reason is one thing that holds a job.
type Reason struct {
	Kind Kind `json:"kind"`
	// Text is for people. It holds names from the job's row as they are.
	Text string `json:"text"`
	// Fact is Text without its advice for the command line.
	Fact string `json:"-"`
	// Job is the other job that it is about, if any, and Retry says whether retrying that would help.
	Job   int64 `json:"-"`
	Retry bool  `json:"-"`
	// isMalformed reports a limit or a quota that allows nothing until it is mended.
	isMalformed bool
}

// Code is what today's code says, which no worker may have stored yet. Any of it may be left out.
type Code struct {
	Rules  []rows.Rule
	Quotas []admission.QuotaRule
	// Budgets replace those that the fleet last shared.
	Budgets *admission.Budgets
	// GoDefaults are those of the job's handler, if that is in Go.
	GoDefaults attempt.RowDefaults
	// NetworkWorkers are those of the site's network, which its own tables do not show while it is idle.
	NetworkWorkers []fleet.Member
}

// inquiry gathers the reasons of one job.
type inquiry struct {
	store   *queue.Store
	job     *admin.JobDetail
	code    Code
	fleet   admin.Fleet
	around  admin.Surroundings
	reasons []Reason
	// isLineCut reports that not all jobs before it were read.
	isLineCut bool
}

func (in *inquiry) add(kind Kind, format string, args ...any) *Reason {
	fact := fmt.Sprintf(format, args...)
	in.reasons = append(in.reasons, Reason{Kind: kind, Text: fact, Fact: fact})
	return &in.reasons[len(in.reasons)-1]
}

func (r *Reason) advise(format string, args ...any) *Reason {
	r.Text += " " + fmt.Sprintf(format, args...)
	return r
}

// adviseRetry is for a job that has failed.
func (r *Reason) adviseRetry(job admin.Job, pronoun string) {
	r.Job = job.ID
	if why := job.WhyNoRetry(); why != "" {
		r.advise("%s", why)
	} else {
		r.advise("Run %s again with `retry %d`.", pronoun, job.ID).Retry = true
	}
}

// Explain returns all that holds a job now, and nothing for one that has completed.
func Explain(ctx context.Context, store *queue.Store, job *admin.JobDetail, code Code) (_ []Reason, err error) {
	in := &inquiry{store: store, job: job, code: code, reasons: []Reason{}}
	switch job.Status {
	case "buried", "failed":
		in.add(Buried, "No worker takes a %s job.", job.Status).adviseRetry(job.Job, "it")
	case "processing":
		in.fleet, err = admin.ReadFleet(ctx, store.DB)
		in.findHolder()
	case "pending":
		err = in.explainPending(ctx)
	}
	return in.reasons, err
}

func (in *inquiry) explainPending(ctx context.Context) (err error) {
	if in.fleet, err = admin.ReadFleet(ctx, in.store.DB); err != nil {
		return err
	}
	in.fleet.Include(in.code.NetworkWorkers)
	if in.around, err = admin.ReadSurroundings(ctx, in.store.DB, in.job.Job); err != nil {
		return err
	}
	for _, check := range []func(context.Context) error{
		in.checkDelay, in.checkSurroundings, in.checkParents, in.checkLimits, in.checkWorkers,
	} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (in *inquiry) checkDelay(ctx context.Context) error {
	clock, err := admin.ReadClock(ctx, in.store.DB)
	now := time.Unix(clock.Now, 0)
	if due := in.job.AvailableAt; err == nil && due != nil && due.After(now) {
		in.add(Delayed, "It is delayed until %s UTC, which is in %s.", due.Format(time.DateTime), words.Duration(due.Sub(now)))
	}
	return err
}

func (in *inquiry) checkSurroundings(context.Context) error {
	if in.around.Paused {
		in.add(Paused, "Its queue is paused.").advise("End that with `resume %s`.", in.job.Queue)
	}
	switch id, status := in.job.WorkflowID, in.around.WorkflowStatus; {
	case id == nil || status == "running" || status == "paused":
	case status == "":
		in.add(Workflow, "Its workflow #%d is missing, so it will never run.", *id)
	default:
		in.add(Workflow, "Its workflow #%d has the status %s. The step runs only once the workflow is running.", *id, status)
	}
	if in.around.BatchCancelled {
		in.add(Cancelled, "Its batch #%d was cancelled, so it will be buried without running.", *in.job.BatchID)
	}
	return nil
}

// mostAncestors is how far a chain is followed in search of the job at which it is stuck.
const mostAncestors = 1000

// checkParents follows the chain while its jobs are pending, since the one at its head decides.
func (in *inquiry) checkParents(ctx context.Context) error {
	if in.job.DependsOn == nil {
		return nil
	}
	subject := fmt.Sprintf("It depends on job #%d", *in.job.DependsOn)
	seen := map[int64]bool{in.job.ID: true}
	for id := in.job.DependsOn; id != nil; {
		through := subject
		if len(seen) > 1 {
			through += fmt.Sprintf(", and through it on job #%d", *id)
		}
		if seen[*id] {
			in.add(Parent, "%s. The chain is a circle, so it will never run.", subject)
			return nil
		}
		if len(seen) > mostAncestors {
			in.add(Parent, "%s. The chain was followed no further than these %d pending jobs.", through, mostAncestors).advise("Go on with `inspect %d`.", *id).Job = *id
			return nil
		}
		parent, err := admin.ReadJob(ctx, in.store.DB, *id, 0)
		switch {
		case err != nil:
			return err
		case parent == nil:
			in.add(Parent, "%s, which is missing, so it will never run.", through)
			return nil
		case parent.Status == "buried" || parent.Status == "failed":
			in.add(Parent, "%s, which is %s.", through, parent.Status).adviseRetry(parent.Job, "that")
			return nil
		case parent.Status == "completed" && len(seen) == 1:
			return nil
		case parent.Status == "pending":
			seen[*id], id = true, parent.DependsOn
		default:
			id = nil
		}
	}
	in.add(Parent, "%s, which has not completed.", subject).advise("See `inspect %d`.", *in.job.DependsOn).Job = *in.job.DependsOn
	return nil
}
