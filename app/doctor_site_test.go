package app_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestDoctorGoesOnWithoutPHPOrTheSite(t *testing.T) {
	env := withSite(t, rig.SiteOptions{})
	absent := filepath.Join(env.Dir, "absent")

	for _, c := range []struct{ flag, check, part, fix string }{
		{"--php=" + absent, "php", absent, "php-cli"},
		{"--php=" + harness.WriteFile(t, filepath.Join(env.Dir, "other"), "#!/bin/sh\necho usage\n"), "php", "usage", "PHP CLI"},
		{harness.PHPFlag(t, "-n"), "php", "mysqli", "php-mysql"},
		{"--path=" + absent, "boot", absent, "wp-load.php"},
	} {
		found := doctor(env, c.flag, "--dsn="+env.DB.DSN)
		assert.Contains(t, found.require(t, c.check, "broken", c.part).Fix, c.fix)
		assert.Equal(t, []string{c.check}, found.with("broken"))
		found.require(t, "tables", "ok", "InnoDB")
	}

	env.AddMustUse(`echo 'Sorry'; exit('Closed for ' . DB_PASSWORD);`)
	found := doctor(env)
	found.require(t, "php", "ok", "mysqli")
	assert.Equal(t, "mend that, or check --path and --url", found.require(t, "boot", "broken", "Closed for [password]").Fix)
	found.require(t, "database", "skipped", "give --dsn")

	harness.WriteFile(t, filepath.Join(env.Site.Dir, ".maintenance"), "<?php $upgrading = time();")
	assert.Contains(t, doctor(env).require(t, "boot", "broken", "in maintenance").Fix, ".maintenance")
}

func TestDoctorOnAPlainSite(t *testing.T) {
	env := withSite(t, rig.SiteOptions{})
	env.Add(`Plain\Act`, `{}`)
	env.AddMany(2, "Absent", `{}`)
	env.Add("Malformed", `{}`)
	env.Exec("INSERT INTO wp_queuety_schedules (handler, payload, expression, expression_type, next_run) VALUES ('Gone', '{}', '1 day', 'interval', NOW())")
	env.AddMustUse(`class Malformed { function handle($p) {} function config() { return ['rate_limit' => [0, 1]]; } }`)
	harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "object-cache.php"), oldObjectCache)

	found := doctor(env, "--workers=5000", harness.PHPFlag(t, "-d", "disable_functions=pcntl_fork", "-d", "extension=absent"))

	found.require(t, "php", "warning", "lacks pcntl_fork")
	found.require(t, "php", "warning", "Unable to load")
	found.require(t, "boot", "ok", rig.SiteHost)
	found.require(t, "plugin", "warning", "not installed")
	found.require(t, "object-cache", "warning", "new process")
	found.require(t, "handlers", "warning", "nobody serves Absent (2 pending jobs)")
	found.require(t, "handlers", "warning", "nobody serves Gone (a schedule)")
	found.require(t, "handlers", "warning", "Malformed is malformed")
	assert.NotContains(t, fmt.Sprint(found), `Plain\Act`)
	assert.Contains(t, found.require(t, "connections", "warning", "of 5000 slots").Fix, "or give --workers=")
}

func TestDoctorWarnsOfAnObjectCacheInAPCu(t *testing.T) {
	env := withSite(t, rig.SiteOptions{})
	doctor(env).require(t, "object-cache", "ok", "WordPress's own")

	harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "object-cache.php"),
		`<?php if (PHP_SAPI !== 'cli') { function wp_cache_get($key) { return apcu_fetch($key); } }`)

	doctor(env).require(t, "object-cache", "warning", "not shared with the web server")
}

// oldObjectCache is a drop-in from before flush_runtime.
const oldObjectCache = `<?php
require ABSPATH . WPINC . '/class-wp-object-cache.php';
function wp_cache_init() { $GLOBALS['wp_object_cache'] = new WP_Object_Cache(); }
function wp_cache_close() { return true; }
function wp_cache_add_non_persistent_groups($groups) {}
function wp_cache_add_global_groups($groups) {}
function wp_cache_get($key, $group = '', $force = false, &$found = null) { return $GLOBALS['wp_object_cache']->get($key, $group, $force, $found); }
function wp_cache_add(...$arguments) { return $GLOBALS['wp_object_cache']->add(...$arguments); }
function wp_cache_set(...$arguments) { return $GLOBALS['wp_object_cache']->set(...$arguments); }
function wp_cache_delete(...$arguments) { return $GLOBALS['wp_object_cache']->delete(...$arguments); }
`

func TestDoctorWithThePlugin(t *testing.T) {
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	env.Exec("DELETE FROM wp_options WHERE option_name = 'cron'") // or its events are as old as the cached installation
	doctor(env).require(t, "plugin", "ok", "`work` will install its companion")
	env.MustRun("companion", "remove")
	assert.Contains(t, doctor(env).require(t, "plugin", "warning", "->rate_limit() may be ignored").Fix, "companion install")
	doctor(env).require(t, "plugin", "warning", "Queuety 0.22")
	env.MustRun("companion", "install")

	env.AssertRefused([]string{"doctor", "--listen=:9180"}, "needs a token")
	found := doctor(env, "--cron", "--action-scheduler", "--listen=9180", "--retain=7", "--isolate", "--shutdown-timeout=1m")
	found.require(t, "plugin", "ok", "Queuety 0.22")
	found.require(t, "connections", "ok", "up to 63 connections")
	assert.Equal(t, []string{"wp-cron"}, found.with("warning"))
	assert.Empty(t, found.with("skipped"))
	doctor(env, "--queue=go").require(t, "wp-cron", "ok", "each minute")

	const turnOff = `add_action('plugins_loaded', fn () => remove_all_actions('queuety_cron_process'), 20);`
	assert.Contains(t, found.require(t, "wp-cron", "warning", "Go handlers").Fix, turnOff)
	env.AddMustUse(turnOff)
	doctor(env).require(t, "wp-cron", "ok", "is off")
}
