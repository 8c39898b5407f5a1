package network

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// newTables gives a network with a site for each collation, and only those of WordPress's columns that are read.
func newTables(t *testing.T, collations ...string) (*harness.Env, *Tables) {
	t.Helper()
	env := harness.GoOnly(t)
	db, err := database.Open(t.Context(), database.Config{DSN: env.DB.DSN, ManySites: true})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	tables := NewTables(db, site.Network{ID: 1, Prefix: "wp_", Sites: "wp_blogs", Meta: "wp_sitemeta"}, nil)
	env.Exec(`CREATE TABLE wp_blogs (blog_id INT, domain TEXT, path TEXT, site_id INT DEFAULT 1, archived INT DEFAULT 0, spam INT DEFAULT 0, deleted INT DEFAULT 0)`)
	env.Exec(`CREATE TABLE wp_sitemeta (site_id INT, meta_key VARCHAR(255), meta_value LONGTEXT) COLLATE utf8mb4_unicode_ci`)
	env.Exec(`INSERT INTO wp_sitemeta VALUES (1, 'active_sitewide_plugins', 'a:0:{}')`)
	for i, collation := range collations {
		options := tables.prefixOf(int64(i+1)) + "options"
		env.Exec(`INSERT INTO wp_blogs (blog_id, domain, path) VALUES (?, ?, '/')`, i+1, fmt.Sprintf("site%d.test", i+1))
		env.Exec(`CREATE TABLE ` + options + ` (option_name VARCHAR(191), option_value LONGTEXT) COLLATE ` + collation)
		env.Exec(`INSERT INTO ` + options + ` VALUES ('active_plugins', 'a:0:{}'), ('home', 'https://site.test'), ('cron', 'a:1:{i:1;a:0:{}}')`)
	}
	return env, tables
}
