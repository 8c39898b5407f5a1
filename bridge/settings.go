package bridge

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// ReadSettings runs wp-config.php, and as much of WordPress as picks a network's site. It loads no plugin, so it
// gives only the database, the tables, the constants and the must-use folder. It is of no use outside this module.
func ReadSettings(ctx context.Context, opts options.Bridge) (site.Info, error) {
	opts.SettingsOnly = true
	proc, result, err := boot(ctx, opts)
	if err == nil {
		proc.stop()
	}
	return result.info, err
}
