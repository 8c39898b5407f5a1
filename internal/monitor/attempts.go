package monitor

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	// mostHandlers bounds the series, since a job's row can name any handler.
	mostHandlers  = 200
	otherHandlers = "(other)"
)

var durationBuckets = []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 1800}

type outcome int

const (
	completed outcome = iota
	retried
	buried
	snoozed
	leftToEngine
	dropped
)

var outcomeNames = [...]string{
	completed: "completed", retried: "retried", buried: "buried", snoozed: "snoozed", leftToEngine: "engine", dropped: "dropped",
}

func outcomeOf(ending *rows.Entry) outcome {
	switch {
	case ending.Event == rows.LeftToEngine:
		return leftToEngine
	case !ending.Applied:
		return dropped
	case ending.Event == rows.Retried:
		return retried
	case ending.Event == rows.Buried:
		return buried
	case ending.Event == rows.Snoozed:
		return snoozed
	}
	return completed
}

// outcomes are the counters of one queue or handler. All exist from the start, or increase() would miss the first failure.
type outcomes [len(outcomeNames)]prometheus.Counter

func newOutcomes(counters *prometheus.CounterVec, name string) (all outcomes) {
	for i, outcome := range outcomeNames {
		all[i] = counters.WithLabelValues(label(name), outcome)
	}
	return all
}

type handlerSeries struct {
	outcomes outcomes
	duration prometheus.Observer
}

// attempts counts the endings of jobs. It keeps the series at hand, so that a job costs one map look-up and no allocation.
type attempts struct {
	queues   []outcomes
	handlers map[string]*handlerSeries

	byHandler *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func newAttempts(registry prometheus.Registerer, queues []string) *attempts {
	registered := promauto.With(registry)
	byQueue := registered.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "attempts_total", Help: "Attempts that this worker has finished, by queue.",
	}, []string{"queue", "outcome"})
	a := &attempts{
		handlers: map[string]*handlerSeries{},
		byHandler: registered.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "handler_attempts_total", Help: "Attempts that this worker has finished, by handler.",
		}, []string{"handler", "outcome"}),
		durations: registered.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "attempt_duration_seconds", Help: "How long handlers ran.",
			Buckets: durationBuckets,
		}, []string{"handler"}),
	}
	for _, queue := range queues {
		a.queues = append(a.queues, newOutcomes(byQueue, queue))
	}
	return a
}

// Ended counts an attempt whose result has been written. It is called from one goroutine.
func (a *attempts) Ended(queue int, ending *rows.Entry) {
	series, outcome := a.series(handlerOf(ending.Job)), outcomeOf(ending)
	a.queues[queue][outcome].Inc()
	series.outcomes[outcome].Inc()
	if ending.Duration > 0 {
		series.duration.Observe(ending.Duration.Seconds())
	}
}

func handlerOf(job *attempt.Job) string {
	switch {
	case job.BelongsToEngine():
		return "(engine)"
	case !job.Handler.Found:
		return "(unknown)"
	}
	return job.Handler.Name
}

func (a *attempts) series(handler string) *handlerSeries {
	if series := a.handlers[handler]; series != nil {
		return series
	}
	if len(a.handlers) >= mostHandlers && handler != otherHandlers {
		return a.series(otherHandlers)
	}
	a.handlers[handler] = &handlerSeries{newOutcomes(a.byHandler, handler), a.durations.WithLabelValues(label(handler))}
	return a.handlers[handler]
}

// hookRuns counts the runs of WP-Cron's events and Action Scheduler's actions.
type hookRuns struct {
	runs      *prometheus.CounterVec
	durations *prometheus.HistogramVec

	mu    sync.Mutex
	named map[string]bool
}

func newHookRuns(registry prometheus.Registerer) *hookRuns {
	registered := promauto.With(registry)
	return &hookRuns{
		named: map[string]bool{},
		runs: registered.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "hook_runs_total", Help: "WP-Cron events and Action Scheduler actions that this worker has run.",
		}, []string{"kind", "hook", "outcome"}),
		durations: registered.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "hook_duration_seconds", Help: "How long they ran.", Buckets: durationBuckets,
		}, []string{"kind", "hook"}),
	}
}

// HookRan counts an event or an action. It may be called from any goroutine.
func (h *hookRuns) HookRan(kind, hook string, failed bool, duration time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if hook = label(hook); !h.named[hook] && len(h.named) >= mostHandlers {
		hook = otherHandlers
	}
	h.named[hook] = true
	// Both exist from the first run, or increase() would miss the first failure.
	outcomes := map[bool]prometheus.Counter{
		false: h.runs.WithLabelValues(kind, hook, "completed"), true: h.runs.WithLabelValues(kind, hook, "failed"),
	}
	outcomes[failed].Inc()
	h.durations.WithLabelValues(kind, hook).Observe(duration.Seconds())
}
