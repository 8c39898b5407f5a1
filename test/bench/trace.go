package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

var errGaveUp = errors.New("gave up waiting for the jobs")

// trace returns when the handlers started, by their own clocks: for each tag, in order of time.
func (b *bench) trace() (map[string][]time.Time, error) {
	content, err := os.ReadFile(b.path("trace"))
	if err != nil {
		return nil, err
	}
	written := string(content)
	marks := map[string][]time.Time{}
	for line := range strings.Lines(written[:strings.LastIndexByte(written, '\n')+1]) {
		stamp, tag, _ := strings.Cut(strings.TrimSpace(line), " ")
		micros, err := strconv.ParseInt(stamp, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("read the trace: %w", err)
		}
		marks[tag] = append(marks[tag], time.UnixMicro(micros))
	}
	for _, starts := range marks {
		slices.SortFunc(starts, time.Time.Compare)
	}
	return marks, nil
}

func (b *bench) starts(tag string) ([]time.Time, error) {
	marks, err := b.trace()
	return marks[tag], err
}

// awaitStarts returns the starts of a backlog once all have happened, or those so far with errGaveUp.
func (b *bench) awaitStarts(ctx context.Context, q *backlog, deadline time.Time) (starts []time.Time, err error) {
	err = poll(ctx, 200*time.Millisecond, deadline, func() (bool, error) {
		starts, err = b.starts(q.tag)
		return len(starts) >= q.jobs, err
	})
	return starts, err
}

// waitOf returns the milliseconds from since until a single job starts, or +Inf if it does not within patience.
func (b *bench) waitOf(ctx context.Context, job *backlog, since time.Time, patience time.Duration) (float64, error) {
	starts, err := b.awaitStarts(ctx, job, since.Add(patience))
	if errors.Is(err, errGaveUp) {
		return math.Inf(1), nil
	} else if err != nil {
		return 0, err
	}
	return milliseconds(starts[0].Sub(since)), nil
}

func poll(ctx context.Context, interval time.Duration, deadline time.Time, done func() (bool, error)) error {
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errGaveUp
		}
		if err := pause(ctx, interval); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
