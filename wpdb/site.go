package wpdb

import (
	"context"
	"database/sql"
	"errors"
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

// Site returns what Go handlers get.
func (s *Store) Site() *Site {
	return &Site{DB: s.db.handlers.DB, Prefix: s.db.prefix}
}

// HandlersHaveConnected reports whether a Go handler has ever made a query of its own.
func (s *Store) HandlersHaveConnected() bool {
	stats := s.db.handlers.Stats()
	return stats.OpenConnections > 0 || stats.MaxIdleTimeClosed > 0
}

// LimitHandlers bounds the connections of [Site.DB].
func (s *Store) LimitHandlers(most int) {
	resize(s.db.handlers, most)
}

// Option implements attempt.Host.
func (s *Store) Option(ctx context.Context, name string) (stored []byte, found bool, err error) {
	return s.storedValue(ctx, `SELECT option_value FROM `+quoteName(s.db.prefix+"options")+` WHERE option_name = ?`, name)
}

// PostMeta implements attempt.Host. Unlike the column, WordPress tells keys apart by their letter case.
func (s *Store) PostMeta(ctx context.Context, postID int64, key string) (stored []byte, found bool, err error) {
	return s.storedValue(ctx, `SELECT meta_value FROM `+quoteName(s.db.prefix+"postmeta")+`
		WHERE post_id = ? AND CONVERT(meta_key USING utf8mb4) COLLATE utf8mb4_bin = ? ORDER BY meta_id LIMIT 1`, postID, key)
}

func (s *Store) storedValue(ctx context.Context, query string, args ...any) (stored []byte, found bool, err error) {
	if err = s.db.pool.GetContext(ctx, &stored, query, args...); errors.Is(err, sql.ErrNoRows) {
		return nil, false, nil
	}
	return stored, err == nil, err
}
