package queue

import (
	"context"
	"database/sql"
	"errors"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// Option implements attempt.Host.
func (s *Store) Option(ctx context.Context, name string) (stored []byte, found bool, err error) {
	return s.storedValue(ctx, `SELECT option_value FROM `+database.QuoteName(s.DB.Prefix()+"options")+` WHERE option_name = ?`, name)
}

// PostMeta implements attempt.Host. Unlike the column, WordPress tells keys apart by their letter case.
func (s *Store) PostMeta(ctx context.Context, postID int64, key string) (stored []byte, found bool, err error) {
	return s.storedValue(ctx, `SELECT meta_value FROM `+database.QuoteName(s.DB.Prefix()+"postmeta")+`
		WHERE post_id = ? AND CONVERT(meta_key USING utf8mb4) COLLATE utf8mb4_bin = ? ORDER BY meta_id LIMIT 1`, postID, key)
}

func (s *Store) storedValue(ctx context.Context, query string, args ...any) (stored []byte, found bool, err error) {
	if err = s.DB.Pool().GetContext(ctx, &stored, query, args...); errors.Is(err, sql.ErrNoRows) {
		return nil, false, nil
	}
	return stored, err == nil, err
}

// Dispatch implements attempt.Host.
func (s *Store) Dispatch(ctx context.Context, request jobs.Request) (int64, error) {
	return (*wpdb.DB)(s.DB).Dispatch(ctx, request)
}
