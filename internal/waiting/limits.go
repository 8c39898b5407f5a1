package waiting

import (
	"cmp"
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// checkLimits asks for the decision that a claim would get.
func (in *inquiry) checkLimits(ctx context.Context) error {
	job := in.job
	declared := slices.Clip(in.code.Rules)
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
	waits, err := admission.Explain(ctx, in.store.DB, need.With(in.code.GoDefaults), payload, declared, in.code.Quotas, in.code.Budgets)
	for _, wait := range waits {
		_, sentence := wait.Describe()
		in.add(Kind(wait.Reason), "%s", sentence)
	}
	if len(waits) > 0 || err != nil {
		return err
	}
	heavier, wait, err := admission.Behind(ctx, in.store.DB, job.Handler, payload, in.code.Quotas, func(visit func(*rows.Stored)) error {
		return in.eachAhead(ctx, visit)
	})
	if heavier != 0 {
		_, sentence := wait.Describe()
		in.add(Kind(wait.Reason), "It is behind job #%d, which is heavier and has to wait: %s", heavier, sentence).Job = heavier
	}
	return err
}

// mostAhead is how many jobs are read in search of one that holds up another.
const mostAhead = 10_000

func (in *inquiry) eachAhead(ctx context.Context, visit func(*rows.Stored)) error {
	ahead, err := admin.Ahead(ctx, in.store.DB, in.job.Job, mostAhead)
	for chunk := range slices.Chunk(ahead, database.LongestList) {
		err = cmp.Or(err, in.store.EachWithQuotaFields(ctx, chunk, visit))
	}
	return err
}
