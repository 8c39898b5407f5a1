package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

func onJobs(do func(c *cli.Context, conn *connection, id int64) error) func(*cli.Context) error {
	return onEach("ID", "job", withStore, do)
}

// onEach runs a command whose arguments are ids. One that fails does not keep it from the others.
func onEach(argumentName, noun string, with func(action) action, action func(c *cli.Context, conn *connection, id int64) error) func(*cli.Context) error {
	return func(c *cli.Context) error {
		var ids []int64
		for _, argument := range c.Args().Slice() {
			id, err := parseID(argumentName, argument)
			if err != nil {
				return err
			} else if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
		return connected(with(func(c *cli.Context, conn *connection) error {
			var failures []error
			for _, id := range ids {
				if err := action(c, conn, id); err != nil && (len(ids) == 1 || c.Err() != nil) {
					return err
				} else if err != nil {
					conn.log.Error(err.Error(), noun, id)
					failures = append(failures, err)
				}
			}
			if len(failures) > 0 {
				return fmt.Errorf("that failed for %d of %d %ss; the first: %w", len(failures), len(ids), noun, failures[0])
			}
			return nil
		}))(c)
	}
}

// jobNotFound is an error in the plugin's words, which scripts may look for.
type jobNotFound int64

func (id jobNotFound) Error() string {
	return fmt.Sprintf("Job #%d not found.", int64(id))
}

func (p *program) retryCommand() *cli.Command {
	return command{
		name: "retry", usage: "make jobs pending and due now", arguments: []string{"ID..."}, example: "retry 42 43",
		action: onJobs(func(c *cli.Context, conn *connection, id int64) error {
			if job, err := admin.ReadJob(c.Context, conn.site.DB, id, 0); err != nil {
				return err
			} else if job != nil && job.WhyNoRetry() != "" {
				return errors.New(job.WhyNoRetry())
			}
			switch was, err := admin.Retry(c.Context, conn.site.DB, id, "pending", "completed", "failed", "buried"); {
			case err != nil:
				return err
			case was == "":
				return jobNotFound(id)
			case was == "processing":
				return fmt.Errorf("job #%d is running, and could then run twice at once; `bury %[1]d` stops it, and `recover` frees the jobs of dead workers", id)
			case was == "completed":
				conn.log.Warn("the job had completed, and will run again", "job", id)
			}
			conn.succeed("Job #%d scheduled for retry.", id)
			return nil
		}),
	}.build()
}

func (p *program) retryBuriedCommand() *cli.Command {
	return command{
		name: "retry-buried", usage: "retry all buried jobs, or all that match", example: "retry-buried --handler=send_email --since=12h --dry-run",
		flags:  append(filterFlags(), switchFlag("dry-run", "say how many match, and change nothing")),
		action: withPluginTables(retryBuried),
	}.build()
}

// retryBuried finds all its jobs first, so one that is buried again meanwhile stays so.
func retryBuried(c *cli.Context, conn *connection) error {
	query, err := parseFilter(c, conn, "buried")
	if err := cmp.Or(refuseEmptyFilter(c), err); err != nil {
		return err
	}
	var counted admin.Selection
	var steps int
	var advice string
	_, err = admin.Walk(c.Context, conn.site.DB, query, 0, func(job admin.Job) {
		if why := job.WhyNoRetry(); why != "" {
			steps, advice = steps+1, cmp.Or(advice, why)
		}
		counted.Add(job)
	})
	if err != nil {
		return err
	}
	if steps > 0 {
		conn.log.Warn("steps of workflows that have ended or been resumed stay buried", "jobs", steps, "newest", advice)
	}
	if c.Bool("dry-run") {
		conn.succeed("Would retry %d buried jobs.", len(counted.IDs))
		return nil
	}
	retried, err := admin.RetryBuried(c.Context, conn.site.DB, counted)
	return conn.confirm(err, "Retried %d buried jobs.", retried)
}

func (p *program) buryCommand() *cli.Command {
	return command{
		name: "bury", usage: "keep jobs from running until they are retried, and stop those that run", arguments: []string{"ID..."}, example: "bury 42",
		action: withdrawing("buried", func(ctx context.Context, db *database.DB, id int64) (admin.Withdrawal, error) {
			return admin.Bury(ctx, db, id, rows.BuriedByHand)
		}),
	}.build()
}

func (p *program) deleteCommand() *cli.Command {
	return command{
		name: "delete", usage: "delete jobs, and stop those that run", arguments: []string{"ID..."}, example: "delete 42",
		action: withdrawing("deleted", admin.Delete),
	}.build()
}

// withdrawing runs a command that ends a job, and warns of what that leaves waiting.
func withdrawing(done string, withdraw func(context.Context, *database.DB, int64) (admin.Withdrawal, error)) func(*cli.Context) error {
	return onJobs(func(c *cli.Context, conn *connection, id int64) error {
		dependents, err := conn.site.Store.Dependents(c.Context, []int64{id})
		if err != nil {
			return err
		}
		result, err := withdraw(c.Context, conn.site.DB, id)
		if err != nil {
			return err
		}
		job := result.Job
		if job == nil {
			return jobNotFound(id)
		}
		conn.succeed("Job #%d %s.", id, done)

		if job.Status == "processing" && !result.Ours {
			conn.log.Warn("the job's worker is not in the fleet; if it is the plugin's, it will finish the job all the same", "job", id)
		}
		if job.Status == "processing" && !result.Ours && job.BatchID != nil {
			conn.log.Warn("the job is not counted in its batch unless that worker is the plugin's and alive", "batch", *job.BatchID)
		}
		if len(dependents) > 0 {
			conn.log.Warn("pending jobs depend on this one, and cannot run without it", "jobs", len(dependents), "first", dependents[0])
		}
		if job.WorkflowID != nil && (job.Status == "pending" || job.Status == "processing") {
			conn.log.Warn("the job is a step of a workflow, which now waits for it; see `wp queuety workflow`", "workflow", *job.WorkflowID)
		}
		return nil
	})
}
