package wpdb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

// CodeOptions returns digests of the options that choose a site's plugins, theme and language, as bridge/php/Code.php makes them.
// It is of no use outside this module.
func (s *Store) CodeOptions(ctx context.Context, tables site.OptionsTables) (map[string]string, error) {
	query := `SELECT option_name, option_value FROM ` + quoteName(tables.Site) + `
		WHERE option_name IN ('active_plugins', 'template', 'stylesheet', 'WPLANG')`
	if tables.Network != "" {
		query += fmt.Sprintf(` UNION ALL SELECT CONCAT('network ', meta_key), meta_value FROM %s
			WHERE site_id = %d AND meta_key IN ('active_sitewide_plugins', 'WPLANG')`, quoteName(tables.Network), tables.NetworkID)
	}
	digests := map[string]string{}
	err := s.each(ctx, query, nil, func(row *sql.Rows) error {
		var name string
		var value []byte
		err := row.Scan(&name, &value)
		if len(value) > 0 {
			digests[name] = fmt.Sprintf("%x", sha256.Sum256(value))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the site's options: %w", err)
	}
	return digests, nil
}
