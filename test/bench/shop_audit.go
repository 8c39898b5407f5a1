package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// shopJob is one call of a handler.
type shopJob struct {
	pid, number int
	start, end  time.Time
}

// shopTrace is what the handlers of php/shop.php wrote down.
type shopTrace struct {
	jobs []shopJob
	// ends says, by pid, when each process had done its shutdown work.
	ends map[int]time.Time
}

// audit reads the trace, and requires that the work was done, the deferred part too.
func (s *shop) audit(ctx context.Context, who racer, work shopWork) (shopTrace, error) {
	trace, err := s.readTrace()
	if err != nil {
		return trace, err
	}
	if len(trace.jobs) == 0 {
		return trace, errors.New("no job ran")
	}
	for _, job := range trace.jobs {
		if _, ended := trace.ends[job.pid]; !ended {
			return trace, fmt.Errorf("the process of job %d skipped its shutdown work", job.number)
		}
		s.nextNumber = max(s.nextNumber, job.number+1) // the bare loop counts by itself
	}
	if who.checkRows != nil {
		err = who.checkRows(ctx, len(trace.jobs))
	}
	if err == nil && work.check != nil {
		err = work.check(s, ctx, trace.jobs)
	}
	return trace, err
}

func (s *shop) readTrace() (shopTrace, error) {
	marks, err := s.trace()
	trace := shopTrace{ends: map[int]time.Time{}}
	for tag, times := range marks {
		var (
			job    shopJob
			micros int
		)
		if _, err := fmt.Sscanf(tag, "done %d %d %d", &job.pid, &job.number, &micros); err == nil {
			job.start, job.end = times[0].Add(-time.Duration(micros)*time.Microsecond), times[0]
			trace.jobs = append(trace.jobs, job)
		} else if _, err := fmt.Sscanf(tag, "ended %d", &job.pid); err == nil {
			trace.ends[job.pid] = times[len(times)-1]
		}
	}
	return trace, err
}

// jobsBetween counts a job for the part of it that lies in the period.
func (t shopTrace) jobsBetween(from, to time.Time) (jobs float64) {
	for _, job := range t.jobs {
		length := max(job.end.Sub(job.start), time.Microsecond)
		offset := job.start.Sub(from)
		jobs += max(0, min(offset+length, to.Sub(from))-max(offset, 0)).Seconds() / length.Seconds()
	}
	return jobs
}

// end is the mean time at which the last process of each slot ended. The latest would charge all slots for one late job.
func (t shopTrace) end(slots int) time.Time {
	ends := slices.SortedFunc(maps.Values(t.ends), time.Time.Compare)
	ends = ends[max(0, len(ends)-slots):]
	var later time.Duration
	for _, end := range ends {
		later += end.Sub(ends[0])
	}
	return ends[0].Add(later / time.Duration(len(ends)))
}

// checkPrices requires that each product that was saved has the number of one of its jobs as its price.
func (s *shop) checkPrices(ctx context.Context, jobs []shopJob) error {
	var prices []int
	err := s.db.SQL.SelectContext(ctx, &prices, "SELECT meta_value FROM wp_postmeta WHERE meta_key = '_price' ORDER BY post_id")
	if err != nil {
		return fmt.Errorf("read the prices: %w", err)
	}
	ran := map[int]bool{}
	for _, job := range jobs {
		ran[job.number] = true
	}
	for _, job := range jobs {
		if price := prices[job.number%len(prices)]; !ran[price] {
			return fmt.Errorf("job %d left its product's price at %d", job.number, price)
		}
	}
	return nil
}

func (s *shop) checkCalls(_ context.Context, jobs []shopJob) error {
	if calls := int(s.apiCalls.Load()); calls != len(jobs) {
		return fmt.Errorf("%d jobs made %d calls of the API", len(jobs), calls)
	}
	return nil
}
