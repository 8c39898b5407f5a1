package rig_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestSiteFollowsOptionsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	db := rigtest.Database(t)
	mustUse := filepath.Join(t.TempDir(), "greeting.php")
	require.NoError(t, os.WriteFile(mustUse, []byte(`<?php $greeting = 'hello';`), 0o600))
	host := "localhost:" + db.Server.Socket
	site := rigtest.Site(t, db, rig.SiteOptions{
		DBHost: host, TablePrefix: "blog_", Config: `define('ANSWER', 42);`, MustUse: []string{mustUse},
	})

	assert.Equal(t, host+" blog_ 42 hello http://example.test "+site.Dir+"/",
		rigtest.Eval(t, site, `echo join(' ', [DB_HOST, $wpdb->prefix, ANSWER, $greeting, home_url(), ABSPATH]);`))

	require.NoError(t, site.Remove())
	assert.NoDirExists(t, site.Dir)
}

func TestLeanSiteHasNoBlocksAndNoWidgets(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "[false,[]]", rigtest.Eval(t, rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{}),
		`echo json_encode([WP_Block_Type_Registry::get_instance()->is_registered('core/search'), $wp_widget_factory->widgets]);`))
}

func TestSiteReachesTheServerOverIPv6(t *testing.T) {
	t.Parallel()
	if !rig.HasIPv6(t.Context()) {
		t.Skip("this machine has no ::1")
	}
	db := rigtest.Database(t)
	site := rigtest.Site(t, db, rig.SiteOptions{DBHost: fmt.Sprintf("[::1]:%d", db.Server.Port)})

	assert.Equal(t, db.User+"@::1", rigtest.Eval(t, site, `echo $wpdb->get_var('SELECT USER()');`))
}

func TestSiteStaysOffline(t *testing.T) {
	t.Parallel()
	site := rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{})
	local := httptest.NewServer(http.NotFoundHandler())
	defer local.Close()

	assert.Equal(t, "404", rigtest.Eval(t, site, `echo wp_remote_get('`+local.URL+`')['response']['code'];`))
	// The filter is asked directly, so that no request leaves even if it is broken.
	assert.Equal(t, "offline",
		rigtest.Eval(t, site, `echo apply_filters('pre_http_request', false, [], home_url())->get_error_code();`))
	assert.Equal(t, "[true,true]",
		rigtest.Eval(t, site, `echo json_encode([apply_filters('pre_wp_mail', null, []), DISABLE_WP_CRON]);`))
}

func TestEvalReportsFailures(t *testing.T) {
	t.Parallel()
	site := rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{})

	_, err := site.Eval(t.Context(), `throw new Exception('thrown');`)
	require.ErrorContains(t, err, "thrown")
	_, err = site.Eval(t.Context(), `wp_die('died');`)
	require.ErrorContains(t, err, "died")

	require.NoError(t, os.WriteFile(filepath.Join(site.Dir, "wp-config.php"), []byte("<?php exit;"), 0o600))
	_, err = site.Eval(t.Context(), `echo 'unreached';`)
	require.ErrorContains(t, err, "exited before it had booted")
}

func TestNetworkHasTwoSites(t *testing.T) {
	t.Parallel()
	site := rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{Multisite: true})

	const whereAmI = `echo $wpdb->prefix, ' ', home_url();`
	assert.Equal(t, "wp_ http://example.test", rigtest.Eval(t, site, whereAmI))
	assert.Equal(t, "wp_2_ http://example.test/second", rigtest.Eval(t, site.Second(), whereAmI))
}

func TestPluginStates(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		opts      rig.SiteOptions
		present   bool
		jobTables string
	}{
		"absent":   {rig.SiteOptions{}, false, ""},
		"inactive": {rig.SiteOptions{Plugin: rig.PluginInactive}, true, ""},
		"active":   {rig.SiteOptions{Plugin: rig.PluginActive}, true, "wp_queuety_jobs"},
		"renamed":  {rig.SiteOptions{Plugin: rig.PluginActive, Config: `define('QUEUETY_TABLE_PREFIX', 'q');`}, true, "wp_q_jobs"},
		"network":  {rig.SiteOptions{Plugin: rig.PluginActive, Multisite: true}, true, "wp_2_queuety_jobs,wp_queuety_jobs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := rigtest.Database(t)
			site := rigtest.Site(t, db, tc.opts)

			_, err := os.Stat(filepath.Join(site.Dir, "wp-content", "plugins", "queuety", "queuety.php"))
			assert.Equal(t, tc.present, err == nil)
			assert.Equal(t, tc.jobTables, queryString(t, db.SQL, `
				SELECT COALESCE(GROUP_CONCAT(table_name ORDER BY table_name), '') FROM information_schema.tables
				WHERE table_schema = DATABASE() AND table_name LIKE '%jobs'`))
		})
	}
}

func TestShopsAreCompleteAlsoWhenCopied(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	for range 2 {
		site := rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{Shop: true})

		assert.Equal(t, `["1","1",""]`, rigtest.Eval(t, site, `
			wc_create_order();
			\Queuety\Queuety::dispatch('any')->id();
			echo json_encode([
				$wpdb->get_var('SELECT COUNT(*) FROM wp_wc_orders'),
				$wpdb->get_var('SELECT COUNT(*) FROM wp_queuety_jobs'),
				join(WC_Install::verify_base_tables(false)),
			]);`))
	}
}

func TestRedisHoldsTheObjectCacheUntilItRestarts(t *testing.T) {
	t.Parallel()
	redis := rigtest.Redis(t)
	site := rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{Redis: redis})
	const read = `echo json_encode(wp_cache_get('answer'));`

	rigtest.Eval(t, site, `wp_cache_set('answer', 'kept');`)
	assert.Equal(t, `"kept"`, rigtest.Eval(t, site, read))

	redis.Stop()
	_, err := site.Eval(t.Context(), read)
	require.ErrorContains(t, err, "Redis")

	require.NoError(t, redis.Restart(t.Context()))
	assert.Equal(t, "false", rigtest.Eval(t, site, read))
}

func TestCompiledCodeIsSharedButForWhatTestsWrite(t *testing.T) {
	t.Parallel()
	site := rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{})
	file, longAgo := filepath.Join(site.Dir, "version.php"), time.Unix(1e9, 0)
	for _, version := range []string{"1", "2"} {
		require.NoError(t, os.WriteFile(file, []byte(version), 0o600))
		require.NoError(t, os.Chtimes(file, longAgo, longAgo))
		assert.Equal(t, version, rigtest.Eval(t, site, `require ABSPATH . 'version.php';`))
	}
	assert.Equal(t, "1", rigtest.Eval(t, site,
		`echo count(glob(ini_get('opcache.file_cache') . '/*' . realpath(ABSPATH . 'wp-includes/load.php') . '.bin')) > 0;`))
}
