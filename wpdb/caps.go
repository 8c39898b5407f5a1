package wpdb

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Caps returns the server's bound on connections, and then the user's if it has one. Their use leaves out this DB's own.
func (e Examiner) Caps(ctx context.Context) ([]rows.Cap, error) {
	db := e.db
	open := func() int {
		return db.pool.Stats().OpenConnections + db.reserved.Stats().OpenConnections + db.lifeline.Stats().OpenConnections +
			db.handlers.Stats().OpenConnections
	}
	before := open()
	server, user := rows.Cap{Setting: "max_connections"}, rows.Cap{Setting: "the user's max_user_connections"}
	// The session's value is the account's own, if it has one.
	err := db.pool.QueryRowContext(ctx, `SELECT @@max_connections, @@max_user_connections`).Scan(&server.Most, &user.Most)
	if err == nil {
		err = db.pool.QueryRowContext(ctx, `SHOW GLOBAL STATUS LIKE 'Threads_connected'`).Scan(new(string), &server.Used)
	}
	if err == nil && user.Most > 0 {
		err = db.pool.GetContext(ctx, &user.Used, `SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)`)
	}
	own := max(before, open())
	server.Used, user.Used = max(server.Used-own, 0), max(user.Used-own, 0)
	return slices.DeleteFunc([]rows.Cap{server, user}, func(c rows.Cap) bool { return c.Most <= 0 }), wrap(err, "read the caps on connections")
}

// LiveWorkers is empty where the worker's own tables are not to be had.
func (e Examiner) LiveWorkers(ctx context.Context) ([]rows.Member, error) {
	members, err := (&Store{Reader: Reader{db: e.db, q: e.db.pool}}).members(ctx)
	if number := errorNumber(err); number == errNoTable || number == errTableDenied {
		return nil, nil
	}
	return slices.DeleteFunc(members, func(m rows.Member) bool { return !m.Alive }), wrap(err, "list the workers")
}

// LimitConnections divides so many among the pools: one for the heartbeat, and the larger half of the rest for
// [Store.Reserved]. With [rows.FewestConnections] each pool still has one more than its calls of [Store.Alone] can hold.
func (s *Store) LimitConnections(most int) {
	resize(s.db.pool, (most-1)/2)
	resize(s.db.reserved, most/2)
}

func resize(pool *sqlx.DB, size int) {
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
}
