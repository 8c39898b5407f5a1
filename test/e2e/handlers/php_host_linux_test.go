package handlers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestJobsRunWithoutTheFunctionsThatHostsDisable(t *testing.T) {
	t.Parallel()
	const usual = "set_time_limit,ignore_user_abort,getrusage,getmypid,ini_set,ini_alter,ini_restore,error_log,syslog,exec,system,passthru," +
		"shell_exec,popen,proc_open,putenv,php_uname,phpinfo,dl,link,symlink,chmod,chown,fsockopen,pfsockopen,stream_socket_server," +
		"getmyuid,get_current_user,sys_getloadavg,disk_free_space,sleep,usleep,opcache_get_status,parse_ini_file,stream_wrapper_register"
	for name, more := range map[string]string{
		"forked":        "",
		"without posix": ",posix_getpid,posix_kill,posix_setpgid,posix_getppid",
		"without much": ",posix_getpid,posix_kill,posix_setpgid,pcntl_fork,pcntl_signal,pcntl_waitpid,pcntl_alarm,pcntl_async_signals," +
			"pcntl_signal_get_handler,debug_backtrace,readlink,stream_select,stream_socket_client",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{})
			add := func(php string) int64 { return addTimedPHP(env, "", php, 1) }
			// The trace needs one of them.
			env.AddMustUse(`eval('namespace Plain; function getmypid() { return 1; }');`)
			deferring := add(`add_action('shutdown', fn () => add_option('deferred', 1));`)
			throwing, exiting, hanging := add(halfDone+`throw new Exception('no');`), add(`exit;`), add(`while (true) time_nanosleep(100, 0);`)
			last := add(`add_option('last', 1);`)

			env.MustRun("flush", "--workers=1", harness.PHPFlag(t, "-d", "disable_functions="+usual+more))

			finish(t, env, deferring)
			assert.Equal(t, "no", burialOf(t, env, throwing).message)
			assert.Equal(t, `QueuetyWorker\Exited`, burialOf(t, env, exiting).class)
			assert.Contains(t, burialOf(t, env, hanging).class, "Timeout")
			finish(t, env, last)
			assert.Equal(t, []string{"deferred", "last"},
				env.Column("SELECT option_name FROM wp_options WHERE option_name IN ('deferred', 'last', 'half_done') ORDER BY 1"))
		})
	}
}

func TestDatabaseDropInWithAReplica(t *testing.T) {
	t.Parallel()
	for part, dropIn := range map[string]string{"ludicrousdb": "ludicrousdb/drop-ins/db.php", "hyperdb": "db.php"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			source, env, replica := rigtest.Part(t, part), withSite(t, rig.SiteOptions{}), withSite(t, rig.SiteOptions{}).DB
			require.NoError(t, os.Symlink(source, filepath.Join(env.Site.Dir, "wp-content/plugins", part)))
			require.NoError(t, os.Symlink(filepath.Join(source, dropIn), filepath.Join(env.Site.Dir, "wp-content/db.php")))
			// The replica is another site's database, and so never catches up.
			harness.WriteFile(t, filepath.Join(env.Site.Dir, "db-config.php"), fmt.Sprintf(`<?php
				[$wpdb->charset, $wpdb->collate] = ['utf8mb4', 'utf8mb4_unicode_ci'];
				$wpdb->add_database(['host' => DB_HOST, 'user' => DB_USER, 'password' => DB_PASSWORD, 'name' => DB_NAME, 'read' => 0]);
				$wpdb->add_database(['host' => DB_HOST, 'user' => '%s', 'password' => hex2bin('%x'), 'name' => '%s', 'write' => 0]);`,
				replica.User, replica.Password, replica.Name))
			env.AddMustUse(`add_action('init', fn () => $GLOBALS['wpdb']->query("SET time_zone = '+09:00'"));`)
			env.Exec("UPDATE wp_posts SET post_title = 'Dispatched' WHERE ID = 1")
			require.Equal(t, "Hello world!", env.Eval(`echo get_post(1)->post_title;`), "a request reads the replica")

			addPHP(env, "writes", `add_option('written', 'yes'); return [get_post(1)->post_title, $wpdb->get_var('SELECT @@time_zone')];`)
			open := addPHP(env, "open", halfDone)
			addPHP(env, "reads", `return [get_option('written'), get_option('half_done')];`)
			env.MustRun("flush", "--workers=1")

			assert.JSONEq(t, `["Dispatched","+09:00"]`, string(markOf(t, env, "writes").Data))
			assert.Equal(t, `QueuetyWorker\OpenTransaction`, burialOf(t, env, open).class)
			assert.JSONEq(t, `["yes",false]`, string(markOf(t, env, "reads").Data))
			require.NoError(t, os.Remove(filepath.Join(env.Dir, "trace")))
			assert.True(t, assertOwnConnections(t, env, `Handlers\Run`, `$wpdb->get_var("SELECT '$question'")`, `$wpdb->get_var('SELECT CONNECTION_ID()')`))
		})
	}
}
