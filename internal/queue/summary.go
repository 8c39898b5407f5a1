package queue

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Totals returns how many attempts have been recorded, and how many jobs of dead workers recovered.
func (s *Source) Totals() (attempts, recovered int64) {
	return s.attempts.Load(), s.recovered.Load()
}

// Waiting is the due jobs of one handler that could not run, and what the oldest of them waits for.
type Waiting struct {
	Handler string
	Jobs    int64
	Reason  string
	// For is how long it is until that job can run, if that is known.
	For time.Duration
	// ByKey reports that the reason is one key's, and so need not be that of the others.
	ByKey bool
}

// Waiting explains the jobs that a source has left, once it is done and closed.
func (s *Source) Waiting(ctx context.Context) (all []Waiting, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	counts, err := s.Store.CountDue(ctx)
	if err != nil {
		return nil, err
	}
	due, ids := map[string]Due{}, []int64{}
	for _, count := range counts {
		if other, found := due[count.Handler]; found {
			count.Jobs, count.First = count.Jobs+other.Jobs, min(count.First, other.First)
		}
		due[count.Handler] = count
	}
	for _, count := range due {
		ids = append(ids, count.First)
	}
	oldest, err := s.Store.Load(ctx, ids, "pending", false)
	if err != nil {
		return nil, err
	}

	for _, name := range slices.Sorted(maps.Keys(due)) {
		row := oldest[due[name].First]
		if row == nil {
			continue
		}
		waiting := Waiting{Handler: name, Jobs: due[name].Jobs, Reason: "the next run"}
		h, known, err := s.catalog.lookUp(ctx, name, false)
		if err != nil {
			return nil, err
		} else if h != nil {
			row.Need = row.Need.With(h.goDefaults)
		}
		payload, err := s.Store.QuotaFields(ctx, row.ID)
		if err != nil {
			return nil, err
		}
		waits, err := s.admission.Waits(ctx, row.Need, payload)
		switch {
		case err != nil:
			return nil, err
		case h == nil && known:
			waiting.Reason = "a worker that has this handler"
		case row.Dependent:
			waiting.Reason = "another job or a workflow"
		case len(waits) > 0:
			waiting.Reason, _ = waits[0].Describe()
			waiting.For, waiting.ByKey = waits[0].For, waits[0].Need.HidesInPayload()
		}
		all = append(all, waiting)
	}
	return all, nil
}
