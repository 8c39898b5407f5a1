package process

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHeapFloorOutlivesACollection(t *testing.T) {
	liveHeap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	var during int
	require.NoError(t, WithHeapFloor(func() error {
		during = liveHeap()
		return nil
	}))
	require.Greater(t, during-liveHeap(), heapFloorBytes/2)
}
