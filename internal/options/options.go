// Package options holds the values that pass between app and the bridge.
// They are internal so that they can change without breaking anyone's program.
package options

import (
	"context"
	"log/slog"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// PoolVitals are the state of a pool of PHP processes.
type PoolVitals struct {
	Processes int
	// Recycled counts the processes that were replaced as planned, and Lost the others.
	Recycled, Lost            int64
	CannotBoot, InMaintenance bool
}

// Bridge sets up a pool of PHP processes.
type Bridge struct {
	PHP  string
	Path string
	URL  string
	// SettingsOnly ends the boot before any plugin is loaded. It is set by ReadSettings.
	SettingsOnly bool
	// MayBeInactive lets a site boot whose plugin is installed but not active. Its jobs then wait.
	MayBeInactive bool
	// Most is the most processes that run at once, and Least how many of those that handlers keep stay while there is no work.
	Most  int
	Least int
	// Fork makes processes by forking one that holds an OPcache, where PHP can.
	Fork bool
	// Isolate gives each job a process of its own, unless its handler says otherwise.
	Isolate bool
	// MaxAge bounds the life of that parent, and of the processes that handlers keep.
	MaxAge time.Duration
	// Abort, when closed, cuts short the wait for the site's shutdown hooks.
	Abort <-chan struct{}
	// Usage answers a running job's questions to the plugin's rate limiter.
	Usage func(context.Context, rows.UsageQuery) (rows.Usage, error)
	Log   *slog.Logger
}
