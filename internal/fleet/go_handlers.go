package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// GoHandlerDays is how long a Go handler's jobs are kept from PHP after its last worker was seen.
const GoHandlerDays = 30

// ServeGoHandlers records that a worker serves these Go handlers.
func ServeGoHandlers(ctx context.Context, db *database.DB, names []string) error {
	if len(names) == 0 {
		return nil
	}
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = name
	}
	_, err := db.Pool().ExecContext(ctx, `INSERT INTO `+db.Table("worker_handlers")+` (name, seen_at)
		VALUES `+strings.Repeat(`,(?, UTC_TIMESTAMP())`, len(names))[1:]+` ON DUPLICATE KEY UPDATE seen_at = UTC_TIMESTAMP()`, args...)
	return database.Wrap(err, "record the Go handlers")
}

// GoHandlers returns the names that some worker serves in Go, or lately did.
func GoHandlers(ctx context.Context, db *database.DB) (map[string]bool, error) {
	served := map[string]bool{}
	var names []string
	err := db.Pool().SelectContext(ctx, &names, `SELECT name FROM `+db.Table("worker_handlers")+`
		WHERE seen_at > UTC_TIMESTAMP() - INTERVAL ? DAY`, GoHandlerDays)
	for _, name := range names {
		served[name] = true
	}
	return served, database.Wrap(err, "read the Go handlers")
}

// ForgetGoHandler lets PHP have a name's jobs again, and reports whether the name was recorded.
func ForgetGoHandler(ctx context.Context, db *database.DB, name string) (bool, error) {
	changed, err := database.Affected(db.Pool().ExecContext(ctx, `DELETE FROM `+db.Table("worker_handlers")+` WHERE name = ?`, name))
	return changed > 0, database.Wrap(err, "forget the Go handler")
}

// PruneGoHandlers forgets the names that no worker has served for [GoHandlerDays].
func PruneGoHandlers(ctx context.Context, db *database.DB) error {
	return db.Prune(ctx, "worker_handlers", "name", fmt.Sprintf(`seen_at < UTC_TIMESTAMP() - INTERVAL %d DAY`, GoHandlerDays))
}
