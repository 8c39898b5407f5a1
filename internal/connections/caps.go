package connections

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// Cap is a server's bound on connections.
type Cap struct {
	// Setting names it for people.
	Setting    string
	Used, Most int
}

// readCaps returns the server's bound on connections, and then the user's if it has one. Their use leaves out this DB's own.
func readCaps(ctx context.Context, db *database.DB) ([]Cap, error) {
	before := db.OpenConnections()
	server, user := Cap{Setting: "max_connections"}, Cap{Setting: "the user's max_user_connections"}
	// The session's value is the account's own, if it has one.
	err := db.Pool().QueryRowContext(ctx, `SELECT @@max_connections, @@max_user_connections`).Scan(&server.Most, &user.Most)
	if err == nil {
		err = db.Pool().QueryRowContext(ctx, `SHOW GLOBAL STATUS LIKE 'Threads_connected'`).Scan(new(string), &server.Used)
	}
	if err == nil && user.Most > 0 {
		err = db.Pool().GetContext(ctx, &user.Used, `SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)`)
	}
	own := max(before, db.OpenConnections())
	server.Used, user.Used = max(server.Used-own, 0), max(user.Used-own, 0)
	return slices.DeleteFunc([]Cap{server, user}, func(c Cap) bool { return c.Most <= 0 }), database.Wrap(err, "read the caps on connections")
}
