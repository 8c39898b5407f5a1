package handlers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func addDeferring(env *harness.Env, tag string) int64 {
	env.T.Helper()
	return addPHP(env, tag, fmt.Sprintf(`Handlers\defer('%s');`, tag))
}

// awaitDeferred waits for all that a job has deferred, and requires that it was done once. After a fatal error PHP runs no destructor.
func awaitDeferred(t *testing.T, env *harness.Env, tag string) {
	t.Helper()
	env.WaitFor("the deferred work of "+tag, func() bool {
		tags := env.Tags()
		return slices.Contains(tags, tag+" destructor") || slices.Contains(tags, tag+" function") && slices.Contains(tags, tag+" has none")
	})
	markOf(t, env, tag+" function")
	assert.Equal(t, "true", string(markOf(t, env, tag+" hook").Data))
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name = ?", tag))
}

func TestDeferredWorkIsDoneWhileTheWorkerRuns(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"forked": nil, "not forked": {"--no-fork", "--workers=1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{})
			worker := env.Work(flags...)
			for _, tag := range []string{"first", "second"} {
				addDeferring(env, tag)
				awaitDeferred(t, env, tag)
			}
			worker.Stop()
			assert.Len(t, env.Trace(), 8)
		})
	}
}

func TestShutdownWorkFindsWhatItsJobLeft(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	addPHP(env, "job", `wp_set_current_user(1);
		add_action('shutdown', fn () => Plain\mark('user', get_current_user_id()));
		gzwrite($GLOBALS['unclosed'] = gzopen(getenv('TEST_DIR') . '/out.gz', 'w'), 'buffered');`)
	env.MustRun("flush")
	assert.Equal(t, "1", string(markOf(t, env, "user").Data))
	assert.Equal(t, "buffered", env.Eval(fmt.Sprintf(`readgzfile('%s/out.gz');`, env.Dir)))
}

func TestProcessEndsCleanlyOrIsReported(t *testing.T) {
	t.Parallel()
	server := rigtest.Server(t, rig.ServerOptions{})
	db, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	defer db.Close()
	env := harness.On(t, db, rigtest.Site(t, db, rig.SiteOptions{MustUse: []string{rigtest.Fixture("php/plain.php"), rigtest.Fixture("php/handlers.php")}}))
	const aborted = "SHOW GLOBAL STATUS LIKE 'Aborted_clients'"
	var before, after int
	require.NoError(t, db.SQL.QueryRowContext(t.Context(), aborted).Scan(new(string), &before))
	addPHP(env, "plain", `get_option('blogname');`)
	addPHP(env, "own connection", `add_filter('keep', [new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST), 'flush']);`)

	assert.NotContains(t, env.Run("flush", "--isolate").Stderr, "WARN")

	require.NoError(t, db.SQL.QueryRowContext(t.Context(), aborted).Scan(new(string), &after))
	assert.Equal(t, before, after, "connections that were not closed")
	addPHP(env, "crashing", `add_action('shutdown', fn () => posix_kill(getmypid(), SIGSEGV));`)
	assert.Contains(t, env.Run("flush").Stderr, "did not finish its shutdown work")
}

func TestDeferredWorkSurvivesTheNextJob(t *testing.T) {
	t.Parallel()
	const server = `$server = stream_socket_server('tcp://127.0.0.1:0');`
	endings := map[string]string{
		"exit":          `exit;`,
		"fatal error":   `Plain\mark('fatal error has none'); eval('function wp_die() {}');`,
		"out of memory": `Plain\mark('out of memory has none'); ini_set('memory_limit', memory_get_usage(true) + (8 << 20)); for ($all = []; ; $all = [$all, 1]);`,
		"asleep":        `while (true) sleep(100);`,
		"spinning":      `while (true);`,
		"in a query":    `$wpdb->query('SELECT SLEEP(100)');`,
		"in a request":  server + `wp_remote_get('http://' . stream_socket_get_name($server, false), ['timeout' => 100]);`,
		"in a program":  `exec(Handlers\LINGER);`,
	}
	if !canTrace(t) {
		delete(endings, "in a query")
	}
	env, ids := withSite(t, rig.SiteOptions{Config: keptProcess}), map[string]int64{}
	for name, php := range endings {
		addDeferring(env, name)
		ids[name] = addTimedPHP(env, "went on",
			`Plain\mark('`+name+` begins'); $wpdb->query('START TRANSACTION'); $wpdb->insert('wp_links', ['link_name' => '`+name+`']);`+php, 1)
	}

	env.MustRun("flush", "--workers=1")

	for name, id := range ids {
		t.Run(name, func(t *testing.T) {
			env := env.Within(t)
			burialOf(t, env, id)
			awaitDeferred(t, env, name)
			assert.Equal(t, markOf(t, env, name).Pid, markOf(t, env, name+" begins").Pid)
		})
	}
	assert.NotContains(t, env.Tags(), "went on")
	assert.Empty(t, env.Column("SELECT link_name FROM wp_links"))
}

// The signal comes from the test, since the worker would also close the sockets where it may.
func TestSignalAloneFreesAJobFromAnHTTPRequest(t *testing.T) {
	t.Parallel()
	accepted := make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(accepted)
		<-r.Context().Done()
	}))
	t.Cleanup(api.Close)
	env := withSite(t, rig.SiteOptions{Config: keptProcess})
	worker := env.Work("--workers=1")
	finish(t, env, addDeferring(env, "earlier"))
	addPHP(env, "later", fmt.Sprintf(`wp_remote_get('%s', ['timeout' => 900]); Plain\mark('went on');`, api.URL))
	<-accepted

	require.NoError(t, syscall.Kill(markOf(t, env, "earlier").Pid, syscall.SIGTERM))

	awaitDeferred(t, env, "earlier")
	assert.NotContains(t, env.Tags(), "went on")
	worker.Stop()
}

// canTrace is false where a process may not reach its children's sockets, as in a container.
func canTrace(t *testing.T) bool {
	t.Helper()
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err == nil {
		defer unix.Close(self)
		var copied int
		if copied, err = unix.PidfdGetfd(self, self, 0); err == nil {
			require.NoError(t, unix.Close(copied))
			return true
		}
	}
	fmt.Fprintf(os.Stderr, "NOTICE: skipping what needs pidfd_getfd in %s: %v\n", t.Name(), err)
	return false
}

func TestDeferredWorkSurvivesWhatHappensToTheWorker(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal syscall.Signal
		busy   bool
	}{
		"reload": {syscall.SIGHUP, false}, "stop": {syscall.SIGTERM, false},
		"stop during a job": {syscall.SIGTERM, true}, "death": {syscall.SIGKILL, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Config: keptProcess})
			worker := env.Work("--workers=1", "--shutdown-timeout=100ms")
			finish(t, env, addDeferring(env, "earlier"))
			if c.busy {
				addPHP(env, "later", `Plain\act(['tag' => 'running', 'until' => 'never']);`)
				env.WaitForMarks(2)
			}
			worker.Signal(c.signal)
			awaitDeferred(t, env, "earlier")
		})
	}
}

func TestBacklogSharesProcessesThatServeOneHandler(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	for range 10 {
		env.Add(`Handlers\Run`, snippet("one", ""))
		env.Add(`Handlers\Other`, snippet("other", ""))
	}

	env.MustRun("flush", "--workers=1")

	pids := pidsByTag(env)
	for pid := range pids["one"] {
		assert.NotContains(t, pids["other"], pid)
	}
	assert.Less(t, len(pids["one"]), 10)
}

func TestIsolatedJobEndsWithItsProcess(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config string
		flags  []string
		want   []string
	}{
		"by the flag":           {"", []string{"--isolate"}, []string{"job", "end", "job", "end"}},
		"by the handler":        {`define('ISOLATE', true);`, nil, []string{"job", "end", "job", "end"}},
		"without forks":         {`define('ISOLATE', 'yes');`, []string{"--no-fork"}, []string{"job", "end", "job", "end"}},
		"unless it is declined": {keptProcess, []string{"--isolate"}, []string{"job", "job", "end", "end"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Config: c.config})
			env.AddMany(2, `Handlers\Run`, snippet("job", `add_action('shutdown', fn () => usleep(100000) ?? Plain\mark('end'));`))
			env.MustRun(append([]string{"flush", "--workers=1"}, c.flags...)...)
			assert.Equal(t, c.want, env.Tags())
		})
	}
}

func TestJobHasItsOwnRequestTime(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess})
	addPHP(env, "first", `$GLOBALS['ended'] = microtime(true);`)
	addPHP(env, "second", `return [$_SERVER['REQUEST_TIME_FLOAT'] >= $GLOBALS['ended'], $GLOBALS['timestart'] >= $GLOBALS['ended'],
		$_SERVER['REQUEST_TIME'] === (int) $_SERVER['REQUEST_TIME_FLOAT'], timer_float() <= microtime(true) - $GLOBALS['ended']];`)
	env.MustRun("flush", "--workers=1")
	assert.JSONEq(t, `[true,true,true,true]`, string(markOf(t, env, "second").Data))
}

func TestJobFindsWhatTheBootSetUp(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"forked": "--workers=1", "not forked": "--no-fork"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Config: keptProcess})
			env.AddMustUse(`add_action('init', function () {
				$GLOBALS['wpdb']->query("SET time_zone = '+09:00'");
				$GLOBALS['wpdb']->dbh->query('SET group_concat_max_len = 4444');
				wp_roles()->use_db = false;
				add_role('ghost', 'Ghost', ['haunt' => true]);
				get_role('author')->add_cap('haunt');
				remove_role('editor');
				wp_roles()->use_db = true;
				wp_set_current_user(1);
			});`)
			prepended := harness.WriteFile(t, filepath.Join(env.Dir, "prepend.php"), `<?php $prepended = defined('ABSPATH') ? 'late' : 'first';`)
			const probe = `return [...$wpdb->get_row('SELECT @@time_zone, @@group_concat_max_len', ARRAY_N), $GLOBALS['prepended'],
				get_role('ghost')->has_cap('haunt'), get_role('author')->has_cap('haunt'), get_role('author')->has_cap('sail'),
				wp_roles()->is_role('editor'), get_current_user_id()];`
			worker := env.Work(flag, "--workers=1", harness.PHPFlag(t, "-d", "auto_prepend_file="+prepended))
			assert.JSONEq(t, `["+09:00","4444","first",true,true,false,false,1]`, string(ask(t, env, probe).Data))

			ask(t, env, `wp_set_current_user(0); $wpdb->query('KILL ' . $wpdb->dbh->thread_id);`)
			env.Exec(`UPDATE wp_options SET option_value = REPLACE(option_value, '"read"', '"sail"') WHERE option_name = 'wp_user_roles'`)
			assert.JSONEq(t, `["+09:00","4444","first",true,true,true,false,1]`, string(ask(t, env, probe).Data))
			worker.Stop()
		})
	}
}

func TestIdleWorkerHasOnlyAParentWithNoConnection(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	worker := env.Work("--workers=8")
	finish(t, env, env.Add(`Handlers\PluginRun`, snippet("job", `return posix_getppid();`), oneAttempt))
	parent := string(markOf(t, env, "job").Data)

	env.WaitFor("the processes to end", func() bool {
		children, err := os.ReadFile(filepath.Join("/proc", parent, "task", parent, "children"))
		require.NoError(t, err)
		return len(children) == 0
	})
	files, _ := filepath.Glob(filepath.Join("/proc", parent, "fd/*")) // the pattern is valid
	require.NotEmpty(t, files)
	for _, file := range files {
		target, _ := os.Readlink(file) // one that is closed by now is no connection
		assert.NotContains(t, target, "socket:")
	}
	worker.Stop()
}
