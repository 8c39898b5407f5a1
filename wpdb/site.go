package wpdb

import (
	"context"
	"database/sql"
)

// Site is the WordPress site of a running job, for a handler's own queries.
type Site struct {
	// DB has connections that only handlers use, so no query or transaction can hold up the worker, or jobs.Dispatch.
	// The worker sizes and closes it. The server ends a transaction that is silent for 10 seconds.
	//
	// WordPress does not hear of writes: they fire no hook, and leave its object cache stale.
	DB *sql.DB
	// Prefix is $wpdb->prefix. On a network it is that of the job's own site, such as "wp_2_".
	Prefix string
}

type siteKey struct{}

// NewContext returns a context that carries site. The worker does this for each job; a test may do it too.
func NewContext(ctx context.Context, site *Site) context.Context {
	return context.WithValue(ctx, siteKey{}, site)
}

// FromContext returns the site of a handler's context, or nil for a context that has none.
func FromContext(ctx context.Context) *Site {
	site, _ := ctx.Value(siteKey{}).(*Site)
	return site
}
