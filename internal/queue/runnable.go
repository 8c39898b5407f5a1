package queue

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/backlog"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// mostNeeds bounds the questions of AnyRunnable, each of which costs a few queries.
const mostNeeds = 200

// AnyRunnable reports whether a source would likely find a job to claim, by the limits that the fleet has stored and without PHP.
// If not, it says how long it is until a limit has room, or zero if that is not known.
func AnyRunnable(ctx context.Context, store *Store, goHandlers []string) (found bool, wait time.Duration, err error) {
	store = &Store{DB: store.DB.Reserved(), queues: store.queues}
	pending := backlog.New(store, len(store.Queues()))
	if err := pending.Survey(ctx); err != nil || pending.Empty() {
		return false, 0, err
	}
	s := &search{ctx: ctx, store: store, quotas: admission.New(store.DB, slog.New(slog.DiscardHandler)), unmet: map[demand]*rows.Need{}}
	if err := s.quotas.BeginRound(ctx); err != nil {
		return false, 0, err
	}
	if s.foreign, err = fleet.GoHandlers(ctx, store.DB); err != nil {
		return false, 0, err
	}
	for name := range s.foreign {
		s.foreign[name] = !slices.Contains(goHandlers, name)
	}
	for exhausted := false; !exhausted && s.Wants() > 0; {
		if exhausted, err = pending.Find(ctx, s); err != nil {
			return false, 0, err
		}
	}
	return s.found, s.wait, s.err
}

// demand is what jobs that wait alike have in common.
type demand struct {
	need    rows.Need
	charges string
}

// search implements backlog.Picker.
type search struct {
	ctx   context.Context
	store *Store
	// foreign are the Go handlers that only other workers have.
	foreign map[string]bool
	quotas  *admission.Admission
	// charges are those of the page's jobs whose quotas go by their payloads.
	charges map[int64]string
	unmet   map[demand]*rows.Need

	found bool
	wait  time.Duration
	err   error
}

func (s *search) Wants() int {
	if s.found || s.err != nil {
		return 0
	}
	return 1
}

func (*search) Meets(rows.Need) (bool, time.Duration) {
	return false, 0
}

func (s *search) Preview(page []rows.Stored) {
	var ids []int64
	for _, job := range page {
		if _, byPayload := s.quotas.QuotasOf(job.Need.Handler); byPayload {
			ids = append(ids, job.ID)
		}
	}
	s.charges = map[int64]string{}
	for chunk := range slices.Chunk(ids, database.LongestList) {
		s.err = cmp.Or(s.err, s.store.EachWithQuotaFields(s.ctx, chunk, func(job *rows.Stored) {
			s.charges[job.ID] = fmt.Sprint(s.quotas.Charges(job.Need.Handler, job.Payload))
		}))
	}
}

func (s *search) Offer(job *rows.Stored) (unmet *rows.Need, full bool) {
	if s.foreign[job.Need.Handler] {
		return &rows.Need{Handler: job.Need.Handler}, false
	}
	key := demand{job.Need, s.charges[job.ID]}
	if unmet = s.unmet[key]; unmet != nil {
		return unmet, false
	}
	var waits []admission.Wait
	if s.err == nil && len(s.unmet) < mostNeeds {
		waits, s.err = s.explain(job)
	}
	if len(waits) == 0 {
		s.found = s.err == nil
		return nil, true
	}
	if s.wait == 0 || (waits[0].For > 0 && waits[0].For < s.wait) {
		s.wait = waits[0].For
	}
	s.unmet[key] = &waits[0].Need
	return &waits[0].Need, false
}

// explain gives no waits for a job that is to be buried.
func (s *search) explain(job *rows.Stored) (waits []admission.Wait, err error) {
	var payload []byte
	if _, byPayload := s.quotas.QuotasOf(job.Need.Handler); byPayload {
		if payload, err = s.store.QuotaFields(s.ctx, job.ID); err != nil {
			return nil, err
		}
	}
	waits, err = admission.Explain(s.ctx, s.store.DB, job.Need, payload, nil, nil, nil)
	return slices.DeleteFunc(waits, func(w admission.Wait) bool { return w.Need == rows.Need{} }), err
}
