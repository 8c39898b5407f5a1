package handlers

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// leftover is state that a job changes and leaves, and an expression that shows it.
type leftover struct{ name, change, probe string }

// assertReset checks that each probe is changed by its job, and is as at first in the same process's next job.
func assertReset(t *testing.T, env *harness.Env, leftovers []leftover) {
	t.Helper()
	for _, l := range leftovers {
		probe := "return " + l.probe + ";"
		addPHP(env, "before "+l.name, probe)
		addPHP(env, l.name, l.change+probe)
		addPHP(env, "after "+l.name, probe)
	}
	env.MustRun("flush", "--workers=1")
	for _, l := range leftovers {
		t.Run(l.name, func(t *testing.T) {
			before, during, after := markOf(t, env, "before "+l.name), markOf(t, env, l.name), markOf(t, env, "after "+l.name)
			assert.NotEqual(t, string(before.Data), string(during.Data))
			assert.Equal(t, string(before.Data), string(after.Data))
			assert.Equal(t, during.Pid, after.Pid)
		})
	}
}

func TestStateIsResetBetweenJobs(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess + `define('SAVEQUERIES', true); define('WP_LANG_DIR', __DIR__ . '/wp-content/themes');`})
	// WordPress switches only to a locale that has a file.
	require.NoError(t, os.WriteFile(filepath.Join(env.Site.Dir, "wp-content/themes/de_DE.mo"), nil, 0o600))
	const iframe = `apply_filters('content_save_pre', '<iframe></iframe>')`
	assertReset(t, env, []leftover{
		{"object cache", `wp_cache_set('key', 1, 'group');`, `wp_cache_get('key', 'group')`},
		{"user", `wp_set_current_user(1);`, `[get_current_user_id(), current_user_can('manage_options'), ` + iframe + `]`},
		{"kses", `kses_init_filters();`, iframe},
		{"locale", `switch_to_locale('de_DE');`, `[get_locale(), is_locale_switched()]`},
		{"loop", `query_posts('p=1'); the_post();`, `[get_the_ID(), in_the_loop(), is_single()]`},
		{"mailer", `$GLOBALS['phpmailer'] = new stdClass();`, `isset($GLOBALS['phpmailer'])`},
		{"term counting", `wp_defer_term_counting(true);`, `wp_defer_term_counting()`},
		{"comment counting", `wp_defer_comment_counting(true);`, `wp_defer_comment_counting()`},
		{"cache addition", `wp_suspend_cache_addition(true);`, `wp_suspend_cache_addition()`},
		{"cache invalidation", `wp_suspend_cache_invalidation(true);`, `!empty($GLOBALS['_wp_suspend_cache_invalidation'])`},
		{"last query", `$wpdb->get_results('SELECT 1');`, `[$wpdb->last_query, $wpdb->last_result, count($wpdb->queries)]`},
		{"last error", `$wpdb->query('nonsense');`, `$wpdb->last_error`},
		{"running hook", `add_action('x', fn () => throw new Error()); try { do_action('x'); } catch (Error) {}`, `doing_action('x')`},
		{"buffers", `ob_start(); ob_start();`, `ob_get_level()`},
		{"working directory", `chdir('/');`, `getcwd()`},
		{"time zone", `date_default_timezone_set('Asia/Tokyo');`, `date_default_timezone_get()`},
		{"time limit", `set_time_limit(500);`, `ini_get('max_execution_time')`},
		{"named lock", `$wpdb->query("SELECT GET_LOCK(DATABASE(), 0)");`, `$wpdb->get_var("SELECT IS_FREE_LOCK(DATABASE())")`},
		{"table lock", `$wpdb->query('LOCK TABLES wp_links WRITE');`, `$wpdb->query('SELECT 1 FROM wp_users')`},
		{"request", `$_POST['a'] = $_GET['a'] = $_SERVER['HTTP_HOST'] = 'a';`, `[$_POST, $_GET, $_SERVER['HTTP_HOST']]`},
	})
}

func TestSiteIsRestoredOnANetwork(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Multisite: true, Config: keptProcess})
	rigtest.Eval(t, env.Site.Second(), `add_role('visitor', 'Visitor');`)
	const probe = `[get_current_blog_id(), ms_is_switched(), $wpdb->prefix, home_url(), wp_roles()->is_role('visitor')]`
	assertReset(t, env, []leftover{
		{"one switch", `switch_to_blog(2);`, probe},
		{"several switches", `switch_to_blog(2); switch_to_blog(1); switch_to_blog(2); wp_set_current_user(1);`, probe},
		{"network cache", `wp_cache_set('key', 1, 'site-options');`, `wp_cache_get('key', 'site-options')`},
	})
}

// ask runs PHP code as a job of a running worker.
func ask(t *testing.T, env *harness.Env, php string) harness.Mark {
	t.Helper()
	tag := strconv.Itoa(len(env.Trace()))
	finish(t, env, addPHP(env, tag, php))
	return markOf(t, env, tag)
}

func TestJobInAKeptProcessSeesWhatOthersChangedSinceTheLast(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess})
	file := filepath.Join(env.Dir, "file")
	require.NoError(t, os.WriteFile(file, []byte("1"), 0o600))
	probe := fmt.Sprintf(`return [get_option('blogname'), get_option('new'), get_post(1)->post_title, filesize('%s')];`, file)
	worker := env.Work("--workers=1")
	before := ask(t, env, probe)

	env.Eval(`update_option('blogname', 'Renamed'); add_option('new', 'here', '', 'no'); wp_update_post(['ID' => 1, 'post_title' => 'Edited']);`)
	require.NoError(t, os.WriteFile(file, []byte("123"), 0o600))
	after := ask(t, env, probe)

	assert.JSONEq(t, `["Example",false,"Hello world!",1]`, string(before.Data))
	assert.JSONEq(t, `["Renamed","here","Edited",3]`, string(after.Data))
	assert.Equal(t, before.Pid, after.Pid)
	worker.Stop()
}

func TestJobSeesTheRolesThatOthersChangedAndLosesNone(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	const probe = `return [user_can(1, 'fly'), isset(wp_roles()->roles['pilot']), get_role('editor') !== null];`
	worker := env.Work("--workers=1")
	assert.JSONEq(t, `[false,false,true]`, string(ask(t, env, probe).Data))
	env.Eval(`get_role('administrator')->add_cap('fly'); add_role('pilot', 'Pilot'); remove_role('editor');`)
	assert.JSONEq(t, `[true,true,false]`, string(ask(t, env, probe).Data))

	ask(t, env, `add_role('purser', 'Purser'); get_role('author')->add_cap('sail');`)
	assert.Equal(t, "administrator author contributor subscriber pilot purser 1",
		env.Eval(`echo implode(' ', array_keys(wp_roles()->roles)), ' ', get_role('author')->has_cap('sail');`))
	worker.Stop()
}

func TestObjectCacheDropIn(t *testing.T) {
	t.Parallel()
	for _, flushesRuntime := range []bool{true, false} {
		t.Run(fmt.Sprint("flush_runtime ", flushesRuntime), func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Config: keptProcess + fmt.Sprintf(`define('CACHE_FLUSHES_RUNTIME', %t);`, flushesRuntime)})
			require.NoError(t, os.Symlink(rigtest.Fixture("php/handlers-object-cache.php"), filepath.Join(env.Site.Dir, "wp-content/object-cache.php")))
			worker := env.Work("--workers=1")

			// The first process has booted, and has read the options.
			env.Exec("UPDATE wp_options SET option_value = 'Renamed' WHERE option_name = 'blogname'")
			first := ask(t, env, `wp_cache_set('key', 1); return [wp_using_ext_object_cache(), get_option('blogname')];`)
			second := ask(t, env, `return wp_cache_get('key');`)

			assert.JSONEq(t, `[true,"Renamed"]`, string(first.Data))
			assert.JSONEq(t, `false`, string(second.Data))
			assert.Equal(t, flushesRuntime, first.Pid == second.Pid, "whether the process was kept")
			assert.NoFileExists(t, filepath.Join(env.Dir, "shared-cache-flushed"))
			if stderr := worker.Stop().Stderr; !flushesRuntime {
				assert.Contains(t, stderr, "every PHP job needs a new process")
			}
		})
	}
}

func TestLostConnectionFailsNoLaterJob(t *testing.T) {
	t.Parallel()
	connections := []struct {
		name, handler, id string
		plugin            rig.PluginState
	}{
		{"WordPress", `Handlers\Run`, `$wpdb->get_var('SELECT CONNECTION_ID()')`, rig.PluginAbsent},
		{"the plugin", `Handlers\PluginRun`, `Queuety\Queuety::connection()->pdo()->query('SELECT CONNECTION_ID()')->fetchColumn()`, rig.PluginActive},
	}
	for _, c := range connections {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Plugin: c.plugin, Config: keptProcess})
			add := func(tag, php string, more ...columns) int64 {
				return env.Add(c.handler, snippet(tag, php), append(more, oneAttempt)...)
			}
			query := func(tag string, more ...columns) int64 {
				return add(tag, `return (int) `+c.id+` ?: throw new Exception('no connection');`, more...)
			}
			worker := env.Work("--workers=1")

			finish(t, env, query("first"))
			env.Exec("KILL " + string(markOf(t, env, "first").Data))
			finish(t, env, query("after an idle timeout", dueIn(3*time.Second)))

			for _, loss := range []struct{ name, php string }{
				{"a forked child that closed both", `$pid = pcntl_fork() or exit; pcntl_waitpid($pid, $how);`},
				{"a job that lost it", `(new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST))->query('KILL ' . ` + c.id + `);`},
				{"a job that closed WordPress's connection", `$wpdb->close();`},
			} {
				add(loss.name, loss.php)
				next := query("after " + loss.name)
				t.Run("after "+loss.name, func(t *testing.T) { finish(t, env, next) })
			}
			worker.Stop()
		})
	}
}
