// Package process sets up the worker's own process: its heap, what ps shows of it, and its duty as process 1.
package process

import "runtime"

// heapFloorBytes is counted as live heap. A worker's real one is so small that the collector would run every few hundred jobs.
// A higher GOGC would help too, but would multiply the memory of large payloads and of the handlers.
const heapFloorBytes = 12 << 20

// WithHeapFloor calls work while the collector leaves that much more room for garbage. The floor itself is never touched, so not resident.
func WithHeapFloor(work func() error) error {
	floor := make([]byte, heapFloorBytes)
	defer runtime.KeepAlive(floor)
	return work()
}
