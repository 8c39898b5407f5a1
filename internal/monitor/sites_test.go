package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

func TestScrapesReachEverySiteOfALargeNetworkInTurn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		slow := &Database{
			Queues: func(context.Context) ([]admin.QueueGauges, error) {
				time.Sleep(100 * time.Millisecond)
				return []admin.QueueGauges{{Queue: "default"}}, nil
			},
			Limits: func(context.Context) ([]rows.Usage, error) { return nil, nil },
			Log:    slog.New(slog.DiscardHandler),
		}
		var sites []Site
		for i := range 100 {
			sites = append(sites, Site{Address: fmt.Sprint(i), Database: slow})
		}
		collector := &sitesCollector{sites: func() []Site { return sites }}
		scrapeAfter := func(pause time.Duration) int {
			time.Sleep(pause)
			return testutil.CollectAndCount(collector, prefix+"queue_due_jobs")
		}

		for _, want := range []int{26, 52, 78, 100, 100} {
			assert.Equal(t, want, scrapeAfter(15*time.Second))
		}
		assert.Equal(t, 26, scrapeAfter(time.Hour), "old figures are left out")
	})
}
