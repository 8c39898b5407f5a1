package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

func (p *program) workersCommand() *cli.Command {
	return command{
		name: "workers", usage: "list the workers and what each is running", example: "workers --format=json",
		flags: []cli.Flag{networkFlag("list them for"), formatFlag()}, action: tabulatedBySite(listWorkers, listNetworkWorkers),
	}.build()
}

func listWorkers(c *cli.Context, conn *connection) (*table, error) {
	if err := conn.site.OpenAnyTables(c.Context); err != nil {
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
		row[slices.Index(result.columns, "jobs")], row[slices.Index(result.columns, "runs")] = nil, nil
	}
	return result, err
}

func fleetTable(workers admin.Fleet) *table {
	result := &table{
		columns:   []string{"host", "pid", "state", "queues", "slots", "started_at", "last_seen", "jobs", "problem", "runs"},
		whenEmpty: "No workers are running.",
	}
	for _, m := range workers.Members {
		state := "alive"
		if !m.Alive {
			state = "dead"
		}
		var jobs, runs any = runningCell(m.Jobs, m.Returned), runsCell(workers.Runs[m.ID])
		if workers.HookSlots(m) > 0 && len(m.Jobs)+len(m.Returned) == 0 {
			jobs = spelled{"-", jobs} // it is not idle
		}
		if workers.HookSlots(m) > 0 && len(workers.Runs[m.ID]) == 0 {
			runs = spelled{"between runs", runs}
		}
		result.add(m.Host, m.PID, state, strings.Join(m.Queues, ","), m.Slots, timeCell(&m.StartedAt), int64(m.Silence/time.Second),
			jobs, nonZero(admin.ProblemOf(m)), runs)
	}
	if len(workers.Others) > 0 {
		result.add(nil, nil, "other", nil, nil, nil, nil, runningCell(workers.Others, nil), nil, runningHooks{})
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
	var phrases []string
	for _, job := range jobs {
		state := (time.Duration(job.Seconds) * time.Second).String()
		if job.Returned {
			state = "returned"
		}
		phrases = append(phrases, fmt.Sprintf("#%d %s (%s)", job.ID, job.Handler, state))
	}
	return onALine(phrases)
}

func onALine(phrases []string) string {
	if more := len(phrases) - mostJobsOnALine; more > 0 {
		phrases = append(phrases[:mostJobsOnALine], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(phrases, ", ")
}

// runningHooks are as runningJobs, for events and actions.
type runningHooks []runningHook

type runningHook struct {
	ID      int64  `json:"id"`
	Kind    string `json:"kind"`
	Hook    string `json:"hook"`
	Attempt int    `json:"attempt"`
	Seconds int64  `json:"seconds"`
}

func runsCell(runs []admin.Run) runningHooks {
	listed := runningHooks{}
	for _, run := range runs {
		length, _ := run.Duration()
		listed = append(listed, runningHook{run.ID, string(run.Kind), run.Hook, run.Attempt, int64(length / time.Second)})
	}
	return listed
}

func (runs runningHooks) String() string {
	var phrases []string
	for _, run := range runs {
		phrases = append(phrases, fmt.Sprintf("#%d %s %s (%s)", run.ID, run.Kind, run.Hook, time.Duration(run.Seconds)*time.Second))
	}
	return cmp.Or(onALine(phrases), "-")
}
