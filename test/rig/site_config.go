package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// siteConfig is what goes into wp-config.php.
type siteConfig struct {
	db          *Database
	host        string
	tablePrefix string
	multisite   bool
	extra       string
}

const networkConfig = `define('MULTISITE', true);
define('SUBDOMAIN_INSTALL', false);
define('DOMAIN_CURRENT_SITE', '` + SiteHost + `');
define('PATH_CURRENT_SITE', '/');
define('SITE_ID_CURRENT_SITE', 1);
define('BLOG_ID_CURRENT_SITE', 1);
`

const configEnding = `
defined('DISABLE_WP_CRON') || define('DISABLE_WP_CRON', true);
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
`

func (c siteConfig) write(siteDir string) error {
	php := []byte("<?php\n\n")
	for _, constant := range [][2]string{
		{"DB_NAME", c.db.Name},
		{"DB_USER", c.db.User},
		{"DB_PASSWORD", c.db.Password},
		{"DB_HOST", c.host},
		{"DB_CHARSET", "utf8mb4"},
		{"DB_COLLATE", ""},
	} {
		php = fmt.Appendf(php, "define('%s', %s);\n", constant[0], phpString(constant[1]))
	}
	php = fmt.Appendf(php, "$table_prefix = %s;\n", phpString(c.tablePrefix))
	if c.multisite {
		php = append(php, networkConfig...)
	}
	php = append(php, c.extra+configEnding...)
	return os.WriteFile(filepath.Join(siteDir, "wp-config.php"), php, 0o600)
}

func phpString(s string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s) + "'"
}
