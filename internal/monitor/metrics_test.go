package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

func completion(handler string) *rows.Entry {
	job := &attempt.Job{Handler: attempt.Handler{Name: handler, Found: true}}
	return &rows.Entry{Event: rows.Completed, Applied: true, Duration: time.Millisecond, Job: job}
}

func TestHandlerLabelsAreBoundedAndValid(t *testing.T) {
	t.Parallel()
	a := newAttempts(prometheus.NewRegistry(), []string{"m\xffil"})
	for i := range 1000 {
		a.Ended(0, completion(fmt.Sprint("h\xff", i)))
	}
	assert.Equal(t, mostHandlers+1, testutil.CollectAndCount(a.durations))
	assert.InDelta(t, 1000-mostHandlers, testutil.ToFloat64(a.byHandler.WithLabelValues(otherHandlers, "completed")), 0)
	assert.InDelta(t, 1000, testutil.ToFloat64(a.queues[0][completed]), 0)
}

func TestCountingAJobAllocatesNothing(t *testing.T) {
	a, ending := newAttempts(prometheus.NewRegistry(), []string{"default"}), completion("send")
	assert.Zero(t, testing.AllocsPerRun(1000, func() { a.Ended(0, ending) }))
}

func BenchmarkEnded(b *testing.B) {
	a, ending := newAttempts(prometheus.NewRegistry(), []string{"default"}), completion("send")
	for b.Loop() {
		a.Ended(0, ending)
	}
}

func TestScrapesShareOneReading(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var readings atomic.Int64
		collector := &databaseCollector{source: Database{
			Queues: func(context.Context) ([]admin.QueueGauges, error) {
				readings.Add(1)
				return []admin.QueueGauges{{Queue: "default"}}, nil
			},
			Limits: func(context.Context) ([]rows.Usage, error) { return nil, nil },
			Log:    slog.New(slog.DiscardHandler),
		}}
		scrape := func() { collector.Collect(make(chan prometheus.Metric, 10)) }
		var scrapes sync.WaitGroup
		for range 50 {
			scrapes.Go(scrape)
		}
		scrapes.Wait()
		assert.EqualValues(t, 1, readings.Load())

		time.Sleep(2 * readingMaxAge)
		scrape()
		assert.EqualValues(t, 2, readings.Load())
	})
}
