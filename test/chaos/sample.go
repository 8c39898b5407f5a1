package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

// gauge is a series and the way to its next sample, which fails while its worker or the database is down.
type gauge struct {
	audit.Series
	read func() (int, error)
}

// sample reads the gauges every second until ctx ends, and returns those that could ever be read.
func (s *stage) sample(ctx context.Context) (all []audit.Series) {
	gauges := s.tableGauges(ctx)
	for i, seat := range s.seats {
		gauges = append(gauges, s.workerGauges(fmt.Sprintf("seat %d: ", i+1), seat)...)
	}
	for {
		for i, g := range gauges {
			if value, err := g.read(); err == nil {
				gauges[i].Samples = append(gauges[i].Samples, float64(value))
			}
		}
		if pause(ctx, time.Second) != nil {
			break
		}
	}
	for _, g := range gauges {
		if len(g.Samples) == 0 {
			s.incident("%s could not be measured", g.Name)
		} else {
			all = append(all, g.Series)
		}
	}
	return all
}

func (s *stage) tableGauges(ctx context.Context) []gauge {
	rows := func(name string, slack float64, from string) gauge {
		return gauge{audit.Series{Name: name, Slack: slack}, func() (int, error) { return s.count(ctx, from) }}
	}
	gauges := []gauge{
		// A worker has a claim for each job that it has taken ahead or has yet to write.
		rows("worker_claims: rows", 2000, "worker_claims"),
		// These rows are kept for five minutes and pruned every minute, so only older ones are growth.
		rows("worker_finishes: rows", math.Inf(1), "worker_finishes"),
		rows("worker_finishes: overdue rows", 0, "worker_finishes WHERE logged_at < NOW() - INTERVAL 370 SECOND"),
		rows("worker_quota_running: rows", 30, "worker_quota_running"),
		rows("worker_quota_spends: overdue rows", 0, "worker_quota_spends WHERE expires_at < UTC_TIMESTAMP() - INTERVAL 70 SECOND"),
	}
	for _, table := range []string{"worker_callbacks", "worker_handlers", "worker_limits", "worker_state", "worker_workers"} {
		gauges = append(gauges, rows(table+": rows", 3, table))
	}
	return gauges
}

func (s *stage) workerGauges(prefix string, seat *seat) []gauge {
	of := func(name string, slack float64, read func(w *worker) (int, error)) gauge {
		return gauge{audit.Series{Name: prefix + name, Slack: slack}, func() (int, error) { return read(seat.worker.Load()) }}
	}
	return []gauge{
		of("resident kB", 4096, func(w *worker) (int, error) { return strconv.Atoi(status(w.process.Pid)["VmRSS"]) }),
		of("threads", 4, func(w *worker) (int, error) { return strconv.Atoi(status(w.process.Pid)["Threads"]) }),
		of("goroutines", 15, func(w *worker) (int, error) {
			count, err := os.ReadFile(s.path(fmt.Sprint("goroutines-", w.number)))
			if err != nil {
				return 0, err
			}
			return strconv.Atoi(string(count))
		}),
		of("descriptors", 10, func(w *worker) (int, error) {
			descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", w.process.Pid))
			return len(descriptors), err
		}),
	}
}
