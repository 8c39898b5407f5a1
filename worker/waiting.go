package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// waiting explains the jobs that are due although the worker found nothing to run.
func (w *worker) waiting(ctx context.Context) ([]options.Waiting, error) {
	due, err := w.store.CountDue(ctx)
	if err != nil {
		return nil, err
	}
	var all []options.Waiting
	for _, name := range slices.Sorted(maps.Keys(due)) {
		waiting := options.Waiting{Handler: name, Jobs: due[name], Reason: "another job, a concurrency group or a cost budget"}
		h, canTell, err := w.catalog.lookup(ctx, name, false)
		if err != nil {
			return nil, err
		}
		if _, unmet := w.admission.Check(rows.Need{Handler: name}); h == nil && canTell {
			waiting.Reason = "a worker that has this handler"
		} else if rule, _ := w.admission.Rule(name); unmet != nil && rule.Limit.Malformed != "" {
			waiting.Reason = fmt.Sprintf("the malformed rate limit %s to be mended", rule.Limit)
		} else if why := w.admission.TooDear(name); why != "" && unmet == nil {
			waiting.Reason = "a larger budget: " + why
		} else if unmet != nil {
			waiting.Reason, waiting.For = fmt.Sprintf("the rate limit of %s", rule.Limit), w.admission.Wait(name)
		}
		all = append(all, waiting)
	}
	return all, nil
}
