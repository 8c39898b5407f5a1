package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

func (p *program) workersCommand() *cli.Command {
	return command{
		name: "workers", usage: "list the workers and the jobs that each is running", example: "workers --format=json",
		flags: []cli.Flag{networkFlag("list them for"), formatFlag()}, action: tabulatedBySite(listWorkers, listNetworkWorkers),
	}.build()
}

func listWorkers(c *cli.Context, conn *connection) (*table, error) {
	if err := schema.Prepare(c.Context, conn.site.DB); err != nil {
		return nil, err
	}
	workers, err := admin.ReadFleet(c.Context, conn.site.DB)
	return fleetTable(workers), err
}

// listNetworkWorkers lists those that serve all sites. Each is also listed, with its jobs, at the sites that it has booted.
func listNetworkWorkers(ctx context.Context, tables *network.Tables) (*table, error) {
	members, err := tables.Workers(ctx)
	result := fleetTable(admin.Fleet{Members: members})
	for _, row := range result.rows {
		row[slices.Index(result.columns, "jobs")] = nil
	}
	return result, err
}

func fleetTable(workers admin.Fleet) *table {
	result := &table{
		columns:   []string{"host", "pid", "state", "queues", "slots", "started_at", "last_seen", "jobs", "problem"},
		whenEmpty: "No workers are running.",
	}
	for _, m := range workers.Members {
		state := "alive"
		if !m.Alive {
			state = "dead"
		}
		result.add(m.Host, m.PID, state, strings.Join(m.Queues, ","), m.Slots, timeCell(&m.StartedAt), int64(m.Silence/time.Second), runningCell(m.Jobs, m.Returned), nonZero(m.Problem()))
	}
	if len(workers.Others) > 0 {
		result.add(nil, nil, "other", nil, nil, nil, nil, runningCell(workers.Others, nil), nil)
	}
	return result
}

// runningJobs are a list of objects in JSON, and a line of text elsewhere.
type runningJobs []runningJob

type runningJob struct {
	ID      int64  `json:"id"`
	Handler string `json:"handler"`
	Queue   string `json:"queue"`
	Attempt int    `json:"attempt"`
	Seconds int64  `json:"seconds"`
	// Returned reports that only its deferred work is left.
	Returned bool `json:"returned,omitempty"`
}

func runningCell(running, returned []fleet.RunningJob) runningJobs {
	listed := runningJobs{}
	for i, job := range slices.Concat(running, returned) {
		listed = append(listed, runningJob{job.ID, job.Handler, job.Queue, job.Attempt, int64(job.For / time.Second), i >= len(running)})
	}
	return listed
}

// mostJobsOnALine is for a worker with hundreds of slots.
const mostJobsOnALine = 16

func (jobs runningJobs) String() string {
	if len(jobs) == 0 {
		return "idle"
	}
	var words []string
	for _, job := range jobs[:min(len(jobs), mostJobsOnALine)] {
		state := (time.Duration(job.Seconds) * time.Second).String()
		if job.Returned {
			state = "returned"
		}
		words = append(words, fmt.Sprintf("#%d %s (%s)", job.ID, job.Handler, state))
	}
	if len(jobs) > len(words) {
		words = append(words, fmt.Sprintf("and %d more", len(jobs)-len(words)))
	}
	return strings.Join(words, ", ")
}
