package handlers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestHandlersFindTheSiteAsUnderWPCLI(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{
		Config: `$configVariable = getenv('FROM_THE_ENVIRONMENT');
			define('WP_DEBUG', true); define('WP_CACHE', true); define('DISABLE_WP_CRON', false); define('FS_METHOD', 'ftpext');`,
		MustUse: []string{rigtest.Fixture("php/handlers-boot.php")},
	})
	env.Vars = append(env.Vars, "FROM_THE_ENVIRONMENT=from the config")
	require.NoError(t, os.WriteFile(filepath.Join(env.Site.Dir, "wp-content/advanced-cache.php"), []byte("<?php exit('a cached page');"), 0o600))
	cases := []struct{ name, expression, want string }{
		{"top-level variables are globals", `[$GLOBALS['configVariable'], $GLOBALS['pluginVariable']]`, `["from the config","from a plugin"]`},
		{"no global of the worker's", `preg_grep('/queuety/i', array_keys($GLOBALS))`, `[]`},
		{
			"a request from the start", `array_diff(['HTTP_HOST', 'SERVER_NAME', 'SERVER_PORT', 'REQUEST_URI', 'HTTPS', 'REQUEST_METHOD',
				'SERVER_PROTOCOL', 'REMOTE_ADDR', 'HTTP_USER_AGENT'], array_keys($GLOBALS['serverAtBoot']))`, `[]`,
		},
		{"the site's host", `$_SERVER['HTTP_HOST']`, `"` + rig.SiteHost + `"`},
		{"admin functions", `function_exists('media_sideload_image')`, `true`},
		{"no memory limit", `ini_get('memory_limit')`, `"-1"`},
		{"direct file access", `get_filesystem_method()`, `"direct"`},
		{"no kses", `get_post(wp_insert_post(['post_content' => '<iframe></iframe>']))->post_content`, `"<iframe></iframe>"`},
		{"a mail sender", `apply_filters('wp_mail_from', 'wordpress@')`, `"wordpress@` + rig.SiteHost + `"`},
		{"no fatal error handler", `wp_is_fatal_error_handler_enabled()`, `false`},
		{"no cron", `has_action('init', 'wp_cron')`, `false`},
		{"not WP-CLI", `defined('WP_CLI')`, `false`},
	}
	for _, c := range cases {
		addPHP(env, c.name, "return "+c.expression+";")
	}

	result := env.Run("flush", "--workers=1")

	require.Zero(t, result.Code)
	assert.Contains(t, result.Stderr, "the Queuety plugin is not installed")
	assert.NotContains(t, env.Tags(), "request", "cron is not spawned")
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { assert.JSONEq(t, c.want, string(markOf(t, env, c.name).Data)) })
	}
}

func TestURLBootsASiteOfANetworkEvenIfArchived(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Multisite: true})
	env.Exec("UPDATE wp_blogs SET archived = 1 WHERE blog_id = 2")
	second := "--url=https://" + rig.SiteHost + rig.SecondSitePath
	ofMainSite := addPHP(env, "main", "")
	env.MustRun("schema", "install", second)
	env.Exec(`INSERT INTO wp_2_queuety_jobs (handler, payload) VALUES (?, ?)`, `Handlers\Run`,
		snippet("second", `return [get_current_blog_id(), ms_is_switched(), is_ssl(), $_SERVER['REQUEST_URI']];`))

	env.MustRun("flush", "--workers=1", second)

	assert.JSONEq(t, `[2,false,true,"/second/"]`, string(markOf(t, env, "second").Data))
	assertUntouched(t, env, ofMainSite)
}
