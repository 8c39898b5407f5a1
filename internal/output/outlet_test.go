package output

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// slowReader takes a line every delay, once it is open.
type slowReader struct {
	open  chan struct{}
	delay time.Duration
	lines []string
}

func (r *slowReader) Write(line []byte) (int, error) {
	<-r.open
	time.Sleep(r.delay)
	r.lines = append(r.lines, strings.TrimSpace(string(line)))
	return len(line), nil
}

func newTestOutlet(delay time.Duration) (*Outlet, *slowReader) {
	reader := &slowReader{open: make(chan struct{}), delay: delay}
	return &Outlet{to: reader, describeGap: func(lines int) []byte { return fmt.Append(nil, "gap of ", lines) }}, reader
}

func writeKilobytes(to io.Writer, lines int) {
	for i := range lines {
		fmt.Fprintf(to, "%1023d\n", i)
	}
}

func TestStalledReaderCostsOneWaitAndIsToldOfTheGap(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		out, reader := newTestOutlet(0)
		began := time.Now()
		writeKilobytes(out, 3000)
		assert.Equal(t, WritePatience, time.Since(began))
		out.Flush()
		assert.Equal(t, WritePatience+exitPatience, time.Since(began))

		close(reader.open)
		out.Flush()
		fmt.Fprintln(out, "later")

		assert.Equal(t, []string{"256", "gap of 2743", "later"}, reader.lines[256:])
		assert.EqualValues(t, 2743, out.dropped.Load())
	})
}

func TestExitWaitsForAReaderThatGoesOnReading(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		out, reader := newTestOutlet(time.Second)
		close(reader.open)
		writeKilobytes(out, 200)
		out.Flush()
		assert.Len(t, reader.lines, 200)
	})
}

func TestReaderThatKeepsUpLosesNothing(t *testing.T) {
	t.Parallel()
	// On the real clock, a busy machine would make the reader fall behind.
	synctest.Test(t, func(t *testing.T) {
		out, reader := newTestOutlet(0)
		close(reader.open)
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() { writeKilobytes(out, 200) })
		}
		writers.Wait()
		out.Flush()
		assert.Len(t, reader.lines, 1600)
	})
}
