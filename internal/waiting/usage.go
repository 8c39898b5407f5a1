package waiting

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Quota is the state of a quota, and its backlog.
type Quota struct {
	admission.QuotaUsage
	// Pending are the jobs of its handlers, each counted up to admin.MostCounted+1.
	Pending int64
}

// Quotas says of each key when its next job fits. The store is nil on a site without jobs.
func Quotas(ctx context.Context, limits *admission.Limits, store *queue.Store, declared []admission.QuotaRule) ([]Quota, error) {
	var eachDue admission.EachDue
	if store != nil {
		eachDue = func(handlers []string, visit func(*rows.Stored)) error {
			ids, err := admin.FirstDue(ctx, store.DB, handlers, mostAhead)
			if err != nil {
				return err
			}
			return eachInOrder(ctx, store, ids, visit)
		}
	}
	usages, err := limits.QuotasFor(ctx, declared, eachDue)
	all := make([]Quota, len(usages))
	for i, usage := range usages {
		all[i].QuotaUsage = usage
		for _, handler := range usage.Handlers {
			if store != nil && err == nil {
				var pending int64
				pending, err = admin.CountPendingOf(ctx, store.DB, handler, admin.MostCounted+1)
				all[i].Pending += pending
			}
		}
	}
	return all, err
}
