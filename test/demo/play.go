package main

import (
	"context"
	"fmt"
)

// outcome is how a job ended.
type outcome struct {
	Status   string
	Attempts int
	// Events are those of its log rows, in order.
	Events string
	Error  string
}

var completed = outcome{Status: "completed", Attempts: 1, Events: "started completed"}

// demoJob is a job, and what the demo says will become of it.
type demoJob struct {
	announcement     string
	handler, payload string
	// stored puts the payload into the table as it is, where dispatch would turn it into JSON.
	stored bool
	want   outcome
}

var demoJobs = []demoJob{
	{
		announcement: "A PHP handler, which publishes a post",
		handler:      "PublishPost", payload: `{"title":"Hello from JSON"}`, want: completed,
	},
	{
		announcement: "The same with a PHP-serialized payload, as older code stores it",
		handler:      "PublishPost", payload: `a:1:{s:5:"title";s:20:"Hello from serialize";}`, stored: true, want: completed,
	},
	{
		announcement: "A Go handler, compiled into this binary",
		handler:      "resize", payload: `{"file":"cat.jpg","width":640}`, want: completed,
	},
	{
		announcement: "A handler that throws: it is retried once, then buried",
		handler:      "ChargeCard", payload: `{"order":7}`,
		want: outcome{Status: "buried", Attempts: 2, Events: "started failed retried started buried", Error: "card declined for order 7"},
	},
	{
		announcement: "A handler limited to 2 runs an hour: the third job waits, and spends no attempt",
		handler:      "SendEmail", payload: `{"to":"ada@example.com"}`, want: completed,
	},
	{handler: "SendEmail", payload: `{"to":"bob@example.com"}`, want: completed},
	{handler: "SendEmail", payload: `{"to":"cy@example.com"}`, want: outcome{Status: "pending"}},
}

var wantPosts = []string{"Hello from JSON", "Hello from serialize"}

func (s *stage) play(ctx context.Context) error {
	heading("This site has no Queuety plugin, so the worker creates the tables. The commands run in the site's folder.")
	if err := s.run(ctx, "schema", "install"); err != nil {
		return err
	}

	heading("Dispatching jobs. Their handlers are in test/demo/php and test/demo/worker.")
	for _, job := range demoJobs {
		if err := s.dispatch(ctx, job); err != nil {
			return err
		}
	}

	heading("Working them. flush ends when nothing can run now; work would keep waiting.")
	for _, args := range [][]string{{"flush", "--workers=1"}, {"status"}, {"limit", "list"}} {
		if err := s.run(ctx, args...); err != nil {
			return err
		}
	}

	heading("The rows of wp_queuety_jobs, each with its rows of wp_queuety_logs")
	got, err := s.readResults(ctx)
	if err != nil {
		return err
	}
	got.print()
	return got.check()
}

func (s *stage) dispatch(ctx context.Context, job demoJob) error {
	if job.announcement != "" {
		fmt.Println("#", job.announcement)
	}
	if !job.stored {
		return s.run(ctx, "dispatch", job.handler, "--payload="+job.payload)
	}
	insert := fmt.Sprintf("INSERT INTO wp_queuety_jobs (handler, payload) VALUES ('%s', '%s')", job.handler, job.payload)
	fmt.Println("SQL>", insert)
	_, err := s.db.SQL.ExecContext(ctx, insert)
	return err
}
