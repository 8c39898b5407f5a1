// Package output has the log's formats, and streams whose reader cannot hold up a worker.
package output

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	// WritePatience is how long a line may hold up its writer before the reader counts as behind.
	WritePatience = 100 * time.Millisecond
	// mostBuffered is how many bytes are kept for a reader that is behind.
	mostBuffered = 256 << 10
	// exitPatience is how long the exit waits for a reader that takes nothing.
	exitPatience = 2 * time.Second
)

// Outlet writes lines to a stream whose reader may stall. While the reader keeps up, a line is
// written when Write returns, so the two streams keep their order and a crash loses nothing.
type Outlet struct {
	to               io.Writer
	written, dropped atomic.Int64

	// writing is held while a writer waits for its line, so that the next does not take that for a stall.
	writing sync.Mutex
	mu      sync.Mutex
	// idle is closed when all lines are written. It is nil while none is under way.
	idle     chan struct{}
	buffer   [][]byte
	buffered int
	// gap counts the lines dropped since the buffer filled, and describeGap gives the line that stands in for them.
	gap         int
	describeGap func(lines int) []byte
}

// NewOutlet wraps a stream.
func NewOutlet(to io.Writer) *Outlet {
	return &Outlet{to: to}
}

// Dropped counts the lines that the reader did not get.
func (o *Outlet) Dropped() int64 {
	return o.dropped.Load()
}

// Write takes one line, and never fails.
func (o *Outlet) Write(line []byte) (int, error) {
	o.writing.Lock()
	defer o.writing.Unlock()
	if idle := o.add(line); idle != nil {
		timing.Within(idle, WritePatience)
	}
	return len(line), nil
}

// add returns what to wait for, or nil if the reader is already behind.
func (o *Outlet) add(line []byte) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.idle == nil:
		o.idle = make(chan struct{})
		go o.drain(bytes.Clone(line))
		return o.idle
	case o.gap > 0 || o.buffered >= mostBuffered:
		o.gap++
		o.dropped.Add(1)
	default:
		o.buffer, o.buffered = append(o.buffer, bytes.Clone(line)), o.buffered+len(line)
	}
	return nil
}

func (o *Outlet) drain(line []byte) {
	for more := true; more; line, more = o.next() {
		if _, err := o.to.Write(line); err != nil {
			o.dropped.Add(1)
		}
		o.written.Add(1)
	}
}

func (o *Outlet) next() (line []byte, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case len(o.buffer) > 0:
		line = o.buffer[0]
		o.buffer, o.buffered = o.buffer[1:], o.buffered-len(line)
	case o.gap > 0:
		line, o.gap = o.describeGap(o.gap), 0
	default:
		close(o.idle)
		o.idle, o.buffer = nil, nil
		return nil, false
	}
	return line, true
}

// Flush waits for the buffered lines, for as long as the reader goes on taking them.
func (o *Outlet) Flush() {
	o.mu.Lock()
	idle := o.idle
	o.mu.Unlock()
	for before := int64(-1); idle != nil && o.written.Load() > before; {
		before = o.written.Load()
		if timing.Within(idle, exitPatience) {
			return
		}
	}
}

// OnGap sets what gives the line that stands in for dropped ones.
func (o *Outlet) OnGap(describe func(lines int) []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.describeGap = describe
}
