package waiting

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// checkLimits asks for the decision that a claim would get.
func (in *inquiry) checkLimits(ctx context.Context) error {
	job := in.job
	// Today's code comes last, and so overrules what a worker has reported.
	declared := slices.Concat(fleet.MalformedLimits(in.fleet.Members), in.code.Rules)
	// A job whose payload, or the limit in it, cannot be read does not wait: it is buried.
	payload, err := in.store.QuotaFields(ctx, job.ID)
	if err != nil {
		return err
	}
	if carried := policy.ReadReserved(payload).Settings.RateLimit; carried.Max > 0 {
		declared = append(declared, rows.Rule{Handler: job.Handler, Source: rows.FromPayload, Limit: carried})
	}
	need := rows.Need{Handler: job.Handler, Queue: job.Queue, Cost: job.Cost}
	if job.Group != nil {
		need.Group = *job.Group
	}
	if job.GroupLimit != nil {
		need.GroupLimit = *job.GroupLimit
	}
	isInLine := len(in.reasons) == 0
	waits, err := admission.Explain(ctx, in.store.DB, need.With(in.code.GoDefaults), payload, declared, in.code.Quotas, in.code.Budgets)
	var longest time.Duration
	for _, wait := range waits {
		_, sentence := wait.Describe()
		in.add(Kind(wait.Reason), "%s", sentence).isMalformed = wait.IsMalformed
		longest, isInLine = max(longest, wait.For), isInLine && !wait.IsMalformed
	}
	if len(waits) == 0 && err == nil {
		longest, err = in.checkHeavier(ctx, payload)
	}
	if !isInLine || err != nil {
		return err
	}
	estimate, err := admission.Earliest(ctx, in.store.DB, job.Handler, payload, declared, in.code.Quotas, line{in})
	if err == nil && estimate.In > longest+time.Second {
		in.addEstimate(estimate)
	}
	return err
}

// checkHeavier returns how long a job that holds this one up has to wait.
func (in *inquiry) checkHeavier(ctx context.Context, payload []byte) (time.Duration, error) {
	heavier, wait, err := admission.Behind(ctx, in.store.DB, in.job.Handler, payload, in.code.Quotas, func(visit func(*rows.Stored)) error {
		return line{in}.Each(ctx, visit)
	})
	if heavier != 0 {
		_, sentence := wait.Describe()
		in.add(Kind(wait.Reason), "It is behind job #%d, which is heavier and has to wait: %s", heavier, sentence).Job = heavier
	}
	return wait.For, err
}

// addEstimate goes on from the reason of its kind, if the job has that.
func (in *inquiry) addEstimate(e admission.Estimate) {
	ahead := words.Count(e.Ahead, "job", "jobs")
	if in.isLineCut {
		ahead = "at least " + ahead
	}
	sentence := fmt.Sprintf("With %s before it under %s, this job starts in about %s at the earliest.", ahead, e.Subject, words.Duration(e.In))
	if i := slices.IndexFunc(in.reasons, func(r Reason) bool { return r.Kind == Kind(e.Reason) }); i >= 0 {
		in.reasons[i].Fact += " " + sentence
		in.reasons[i].Text += " " + sentence
	} else {
		in.add(Kind(e.Reason), "%s", sentence)
	}
}

// mostAhead is how many jobs are read in search of those that hold up another.
const mostAhead = 10_000

// line implements admission.Line.
type line struct{ *inquiry }

func (l line) CountOfHandler(ctx context.Context) (int, error) {
	ahead, err := admin.CountAheadOfHandler(ctx, l.store.DB, l.job.Job, admin.MostCounted)
	l.isLineCut = l.isLineCut || ahead == admin.MostCounted
	return ahead, err
}

func (l line) Each(ctx context.Context, visit func(*rows.Stored)) error {
	ahead, err := admin.Ahead(ctx, l.store.DB, l.job.Job, mostAhead)
	if l.isLineCut = l.isLineCut || len(ahead) == mostAhead; err != nil {
		return err
	}
	return eachInOrder(ctx, l.store, ahead, visit)
}

// eachInOrder visits jobs with their QuotaFields. One statement gives them by id, so it takes only ids that rise.
func eachInOrder(ctx context.Context, store *queue.Store, ids []int64, visit func(*rows.Stored)) error {
	for len(ids) > 0 {
		n := 1
		for n < min(len(ids), database.LongestList) && ids[n] > ids[n-1] {
			n++
		}
		if err := store.EachWithQuotaFields(ctx, ids[:n], visit); err != nil {
			return err
		}
		ids = ids[n:]
	}
	return nil
}
