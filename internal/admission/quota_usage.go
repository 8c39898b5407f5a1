package admission

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// mostKeys bounds the keys of one quota that are listed, and so the cost of a scrape.
const mostKeys = 1000

// Quotas returns the state of every quota, as if the given rules of config() were stored too.
func (l *Limits) Quotas(ctx context.Context, declared []QuotaRule) ([]QuotaUsage, error) {
	return l.QuotasFor(ctx, declared, nil)
}

// EachDue visits the first due jobs of some handlers in their order, with their payloads as JSON.
type EachDue func(handlers []string, visit func(*rows.Stored)) error

// QuotasFor is Quotas, with the wait of each key's next job in place of that for one unit.
func (l *Limits) QuotasFor(ctx context.Context, declared []QuotaRule, eachDue EachDue) (all []QuotaUsage, err error) {
	a := newInquiry(l.db)
	if err := a.readQuotas(ctx, declared); err != nil {
		return nil, err
	}
	for _, q := range a.quotas.all {
		usage, err := a.quotaUsage(ctx, q, eachDue)
		if err != nil {
			return nil, err
		}
		all = append(all, usage)
	}
	slices.SortStableFunc(all, func(a, b QuotaUsage) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

func (a *Admission) readQuotas(ctx context.Context, declared []QuotaRule) error {
	err := a.quotas.read(ctx, a.db)
	for _, rule := range declared {
		a.quotas.declare(rule.Name, rule.Quotas)
	}
	return err
}

// WholeHolds returns the holds on handlers and on hooks, by name. No quota shows them.
func (l *Limits) WholeHolds(ctx context.Context) (holds []*HoldState, err error) {
	a := newInquiry(l.db)
	err = a.readQuotas(ctx, nil)
	for _, bucket := range slices.Sorted(maps.Keys(a.quotas.holds)) {
		if h := a.quotas.holds[bucket]; h.Left() > 0 || h.IsOutage() {
			if kind, _, _ := h.Subject(); kind != "quota" {
				holds = append(holds, h)
			}
		}
	}
	return holds, err
}

// nextUnits returns those of the first due job of each key, as far as eachDue reaches, and reads when the heavy ones fit.
func (a *Admission) nextUnits(ctx context.Context, q *rows.Quota, eachDue EachDue) (map[rows.Bucket]int64, error) {
	if eachDue == nil || q.Units == "" {
		return nil, nil
	}
	next := map[rows.Bucket]int64{}
	var heavy []rows.Charge
	err := eachDue(q.Handlers, func(job *rows.Stored) {
		charges, _ := a.Charges(job.Need.Handler, job.Payload) // a job that is to be buried has none
		for _, charge := range charges {
			if _, isKnown := next[charge.Bucket]; !isKnown && charge.Quota.Name == q.Name {
				if next[charge.Bucket] = charge.Units; charge.Units > claimSteps && len(heavy) < mostKeys {
					heavy = append(heavy, charge)
				}
			}
		}
	})
	return next, cmp.Or(err, a.tallies.read(ctx, a.db, heavy, inquirySteps))
}

func (a *Admission) quotaUsage(ctx context.Context, q *rows.Quota, eachDue EachDue) (usage QuotaUsage, err error) {
	usage.Quota = *q
	first, last := KeyBuckets(q.Name)
	buckets, err := busyBuckets(ctx, a.db, first, last, q.Keep, mostKeys+1)
	if err != nil || q.Malformed != "" {
		return usage, err
	}
	usage.More, buckets = len(buckets) > mostKeys, buckets[:min(len(buckets), mostKeys)]
	// A charge that fits no window has all of them looked up.
	charges := make([]rows.Charge, len(buckets))
	for i, bucket := range buckets {
		charges[i] = rows.Charge{Quota: q, Bucket: bucket, Units: 1 << 60}
	}
	if err := a.tallies.read(ctx, a.db, charges, claimSteps); err != nil {
		return usage, err
	}
	next, err := a.nextUnits(ctx, q, eachDue)
	if err != nil {
		return usage, err
	}
	if len(charges) == 0 {
		charges = []rows.Charge{{Quota: q, Bucket: first}}
	}

	all := a.quotas.holds[QuotaBucket(q.Name)]
	for _, charge := range charges {
		t := a.tallies.of(charge.Bucket)
		if charge.Units = max(next[charge.Bucket], 1); all.Left() > t.Hold.Left() {
			t.Hold = all
		}
		full := t.check(charge, true)
		key := KeyUsage{Key: charge.Key(), Running: t.Jobs, HeldFor: t.Hold.Left(), Hold: t.Hold, Cause: full.cause, Wait: full.length, NextUnits: next[charge.Bucket]}
		if full.cause == causeWindow {
			key.Cause = full.window.String()
		}
		for _, w := range q.Windows {
			excess, _ := t.excess(w, 0)
			key.Used = append(key.Used, w.Max+excess)
		}
		usage.Keys = append(usage.Keys, key)
	}
	slices.SortFunc(usage.Keys, func(a, b KeyUsage) int {
		return cmp.Or(cmp.Compare(min(b.HeldFor, 1), min(a.HeldFor, 1)), cmp.Compare(b.Wait, a.Wait), cmp.Compare(b.Cause, a.Cause), slices.Compare(b.Used, a.Used), cmp.Compare(a.Key, b.Key))
	})
	return usage, nil
}

// QuotaUsage is the state of a quota.
type QuotaUsage struct {
	rows.Quota
	// Keys are those that are held and then those in use, the longest wait first. More reports that there are others.
	Keys []KeyUsage
	More bool
}

// KeyUsage is the state of one key.
type KeyUsage struct {
	Key string
	// Used has the units for each of the quota's windows, those of running jobs included.
	Used    []int64
	Running int64
	HeldFor time.Duration
	// Hold is nil if there is none.
	Hold *HoldState
	// Cause is what keeps its next job, or else one of one unit, from starting, if anything does: a window, "hold" or "concurrent".
	Cause string
	Wait  time.Duration
	// NextUnits are those of its next job, or zero if they are not known.
	NextUnits int64
}
