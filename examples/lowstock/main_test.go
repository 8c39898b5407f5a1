package main

import (
	"testing"

	"github.com/queuety-worker/queuety-worker/jobs/jobstest"
)

func TestLowStockIsMailed(t *testing.T) {
	result, err := jobstest.Run(t.Context(), handlers(), jobstest.Job{
		Handler:  "check_stock",
		Payload:  `{"product_id": 7}`,
		Options:  map[string]any{"low_stock_alerts": settings{Below: 3, To: []string{"buyer@example.com"}}},
		PostMeta: map[int64]map[string]any{7: {"_stock": 2}},
	})
	if err != nil || result.Outcome != jobstest.Completed || len(result.Dispatched) != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}
}
