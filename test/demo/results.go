package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

type jobRow struct {
	ID      int
	Handler string
	outcome
}

// results are what the jobs left in the database.
type results struct {
	jobs  []jobRow
	posts []string
}

func (s *stage) readResults(ctx context.Context) (got results, err error) {
	err = s.db.SQL.SelectContext(ctx, &got.jobs, `SELECT id, handler, status, attempts, IFNULL(error_message, '') AS error,
			(SELECT IFNULL(GROUP_CONCAT(event ORDER BY log.id SEPARATOR ' '), '') FROM wp_queuety_logs log WHERE job_id = job.id) AS events
		FROM wp_queuety_jobs job ORDER BY id`)
	if err != nil {
		return got, fmt.Errorf("read the jobs: %w", err)
	}
	// WordPress gives the posts of its own installation an author.
	err = s.db.SQL.SelectContext(ctx, &got.posts, "SELECT post_title FROM wp_posts WHERE post_author = 0 ORDER BY ID")
	if err != nil {
		return got, fmt.Errorf("read the posts: %w", err)
	}
	return got, nil
}

func (r results) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Job\tHandler\tStatus\tAttempts\tLog events\tError")
	for _, job := range r.jobs {
		fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%s\t%s\n", job.ID, job.Handler, job.Status, job.Attempts, job.Events, job.Error)
	}
	_ = table.Flush()
	fmt.Printf("New posts in WordPress: \"%s\"\n", strings.Join(r.posts, `", "`))
}

// check compares the results with what the demo announced.
func (r results) check() error {
	if len(r.jobs) != len(demoJobs) {
		return fmt.Errorf("there are %d jobs, but should be %d", len(r.jobs), len(demoJobs))
	}
	for i, job := range r.jobs {
		if want := demoJobs[i].want; job.outcome != want {
			return fmt.Errorf("job %d ended as %+v, but should have as %+v", job.ID, job.outcome, want)
		}
	}
	if !slices.Equal(r.posts, wantPosts) {
		return fmt.Errorf("the new posts are %q, but should be %q", r.posts, wantPosts)
	}
	return nil
}
