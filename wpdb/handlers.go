package wpdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// goHandlerDays is how long a Go handler's jobs are kept from PHP after its last worker was seen.
const goHandlerDays = 30

// ServeGoHandlers records that a worker serves these Go handlers.
func (s *Store) ServeGoHandlers(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = name
	}
	_, err := s.db.pool.ExecContext(ctx, `INSERT INTO `+s.db.table("worker_handlers")+` (name, seen_at)
		VALUES `+strings.Repeat(`,(?, UTC_TIMESTAMP())`, len(names))[1:]+` ON DUPLICATE KEY UPDATE seen_at = UTC_TIMESTAMP()`, args...)
	return wrap(err, "record the Go handlers")
}

// GoHandlers returns the names that some worker serves in Go, or lately did.
func (s *Store) GoHandlers(ctx context.Context) (map[string]bool, error) {
	served := map[string]bool{}
	var names []string
	err := s.db.pool.SelectContext(ctx, &names, `SELECT name FROM `+s.db.table("worker_handlers")+`
		WHERE seen_at > UTC_TIMESTAMP() - INTERVAL ? DAY`, goHandlerDays)
	if err != nil {
		return nil, fmt.Errorf("read the Go handlers: %w", err)
	}
	for _, name := range names {
		served[name] = true
	}
	return served, nil
}

// ForgetGoHandler lets PHP have a name's jobs again, and reports whether the name was recorded.
func (s *Store) ForgetGoHandler(ctx context.Context, name string) (bool, error) {
	result, err := s.db.pool.ExecContext(ctx, `DELETE FROM `+s.db.table("worker_handlers")+` WHERE name = ?`, name)
	if err != nil {
		return false, fmt.Errorf("forget the Go handler: %w", err)
	}
	deleted, err := result.RowsAffected()
	return deleted > 0, err
}

// HasSeenHandler reports whether any job, schedule or Go worker has that handler, in any letter case.
func (s *Store) HasSeenHandler(ctx context.Context, name string) (seen bool, err error) {
	goHandlers, err := s.GoHandlers(ctx)
	for known := range goHandlers {
		seen = seen || rows.Fold(known) == rows.Fold(name)
	}
	for _, table := range []string{"jobs", "schedules"} {
		if !seen && err == nil {
			err = s.db.pool.GetContext(ctx, &seen, `SELECT (SELECT 1 FROM `+s.db.table(table)+` WHERE handler = ? LIMIT 1) IS NOT NULL`, name)
		}
	}
	return seen, wrap(err, "look for the handler %s", name)
}
