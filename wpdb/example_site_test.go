package wpdb_test

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func ExampleFromContext() {
	countPosts := func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		site := wpdb.FromContext(ctx)
		var posts int
		err := site.DB.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+site.Prefix+"posts").Scan(&posts)
		fmt.Println("posts:", posts)
		return err
	}

	// The worker puts the site into a handler's context. A test does it with NewContext, and a database of its own.
	ctx := context.Background()
	server := must(rig.StartServer(ctx, rig.ServerOptions{}))
	defer func() { _ = server.Stop() }()
	db := must(server.NewDatabase(ctx))
	defer db.Close()
	must(db.SQL.ExecContext(ctx, "CREATE TABLE wp_2_posts AS SELECT 1 AS ID"))

	fmt.Println(countPosts(wpdb.NewContext(ctx, &wpdb.Site{DB: db.SQL.DB, Prefix: "wp_2_"}), &jobs.Job{}, struct{}{}))
	// Output:
	// posts: 1
	// <nil>
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
