package limiter_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func Example() {
	ctx := context.Background()
	dsn, stop := siteThatHasJustSentAnEmail(ctx)
	defer stop()

	db, err := wpdb.Open(ctx, wpdb.Config{DSN: dsn})
	check(err)
	defer db.Close()
	limits, err := limiter.New(ctx, db) // in a handler: limiter.FromContext(ctx)
	check(err)

	check(limits.Register(ctx, "send_email", 1, 24*time.Hour))
	limited, err := limits.IsLimited(ctx, "send_email")
	check(err)
	wait, err := limits.TimeUntilAvailable(ctx, "send_email")
	check(err)

	fmt.Println(limited, wait.Round(time.Hour))
	// Output: true 24h0m0s
}

// siteThatHasJustSentAnEmail starts a private database in place of a real site's.
func siteThatHasJustSentAnEmail(ctx context.Context) (dsn string, stop func()) {
	server, err := rig.StartServer(ctx, rig.ServerOptions{})
	check(err)
	site, err := server.NewDatabase(ctx)
	check(err)
	db, err := wpdb.Open(ctx, wpdb.Config{DSN: site.DSN})
	check(err)
	defer db.Close()
	check(schema.Install(ctx, (*database.DB)(db)))
	_, err = site.SQL.ExecContext(ctx, `INSERT INTO wp_queuety_logs (handler, event) VALUES ('send_email', 'completed')`)
	check(err)
	return site.DSN, func() {
		check(site.Close())
		check(server.Stop())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
