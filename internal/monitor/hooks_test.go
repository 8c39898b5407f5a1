package monitor

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHookLabelsAreBounded(t *testing.T) {
	registry := prometheus.NewRegistry()
	runs := newHookRuns(registry)
	for i := range 2 * mostHandlers {
		runs.HookRan("event", fmt.Sprint("\xff", i), true, time.Second)
	}
	families, err := registry.Gather()
	require.NoError(t, err)
	assert.Len(t, families[0].GetMetric(), mostHandlers+1, families[0].GetName())
}
