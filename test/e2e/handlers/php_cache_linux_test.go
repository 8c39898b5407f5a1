package handlers

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const (
	// cacheEcho asks the cache's server, past the memory of the process.
	cacheEcho = `(wp_cache_set($question, $question) ? wp_cache_get($question, '', true) : null)`
	// redisGraceful lets a site run while Redis is down.
	redisGraceful = `define('WP_REDIS_GRACEFUL', true);`
	redisPassword = "s3cret-of-redis"
)

// addKeeper gives the site the handler Keeper, which is Handlers\Run in a process that stays, and two groups.
func addKeeper(env *harness.Env) {
	env.AddMustUse(`require_once __DIR__ . '/handlers.php';
		class Keeper extends Handlers\Run { public function config(): array { return ['isolate' => false]; } }
		wp_cache_add_global_groups('everywhere');
		wp_cache_add_non_persistent_groups('private');`)
}

func askKeeper(t *testing.T, env *harness.Env, php string) harness.Mark {
	t.Helper()
	tag := strconv.Itoa(len(env.Trace()))
	finish(t, env, env.Add("Keeper", snippet(tag, php), oneAttempt))
	return markOf(t, env, tag)
}

// TestDropIns has a network for each, which outlives an outage of its cache's server.
func TestDropIns(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, opts rig.SiteOptions, server *rig.CacheServer) {
		t.Helper()
		opts.Multisite = true
		env := withSite(t, opts)
		addKeeper(env)
		t.Run("a job that leaves the cache alone sends it nothing", func(t *testing.T) { testIdleCache(t, env.Apart(t)) })
		t.Run("shutdown work reaches the cache", func(t *testing.T) { testShutdownWorkReachesTheCache(t, env.Apart(t)) })
		t.Run("a worker follows the cache", func(t *testing.T) { testWorkerFollowsTheCache(t, env.Apart(t), server) })
	}
	for _, client := range []string{"phpredis", "predis"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			if client != "phpredis" {
				rigtest.Slow(t)
			}
			redis := rigtest.Redis(t)
			run(t, rig.SiteOptions{Redis: redis, Config: redisGraceful + `define('WP_REDIS_CLIENT', '` + client + `');`}, &redis.CacheServer)
		})
	}
	t.Run("Memcached", func(t *testing.T) {
		t.Parallel()
		memcached := rigtest.Memcached(t)
		run(t, rig.SiteOptions{Memcached: memcached}, &memcached.CacheServer)
	})
}

func testIdleCache(t *testing.T, env *harness.Env) {
	const jobs = 20
	env.AddMany(jobs, "Keeper", snippet("", `$cache = $GLOBALS['wp_object_cache'];
		return $cache->time_total ?? [$cache->cache_calls, spl_object_id($cache->redis_instance())];`))
	env.MustRun("flush", "--workers=1")

	// A process tries its cache after a pause of 20 ms, and once a second.
	marks, sent := env.Trace(), 0
	for i := 1; i < jobs; i++ {
		if marks[i].At-marks[i-1].At < 0.02 && string(marks[i].Data) != string(marks[i-1].Data) {
			sent++
		}
	}
	assert.LessOrEqual(t, sent, 1+int(marks[jobs-1].At-marks[0].At))
}

func testShutdownWorkReachesTheCache(t *testing.T, env *harness.Env) {
	addPHP(env, "", `foreach ([10, PHP_INT_MAX] as $priority) { add_action('shutdown', fn () => wp_cache_set($priority, 'set'), $priority); }`)
	result := env.Run("flush")

	assert.NotContains(t, result.Stderr, "PHP printed")
	assert.Equal(t, "set set", env.Eval(`echo wp_cache_get(10), ' ', wp_cache_get(PHP_INT_MAX);`))
}

func testWorkerFollowsTheCache(t *testing.T, env *harness.Env, server *rig.CacheServer) {
	t.Log("it starts in an outage")
	server.Stop()
	worker := env.Work("--workers=1")
	askKeeper(t, env, "")
	require.NoError(t, server.Restart(t.Context()))
	assertSiteSeesWrites(t, env)

	t.Log("an outage comes while it is connected")
	before := askKeeper(t, env, `return get_option('blogname');`)
	server.Stop()
	during := askKeeper(t, env, `return get_option('blogname');`)
	require.NoError(t, server.Restart(t.Context()))
	assert.Equal(t, before.Data, during.Data)
	assertSiteSeesWrites(t, env)

	t.Log("the site flushes the cache")
	const read = `return [wp_cache_get('key'), wp_cache_get('key', 'everywhere'), switch_to_blog(2) ? wp_cache_get('key') : null];`
	env.Eval(`wp_cache_set('key', 'old'); wp_cache_set('key', 'old', 'everywhere'); switch_to_blog(2); wp_cache_set('key', 'old');`)
	assert.JSONEq(t, `["old","old","old"]`, string(ask(t, env, read).Data))
	env.Eval(`wp_cache_flush(); switch_to_blog(2); wp_cache_flush();`)
	assert.JSONEq(t, `[false,false,false]`, string(ask(t, env, read).Data))
	worker.Stop()
}

// assertSiteSeesWrites has a job write to a group of each kind, and both sites of the network read them.
func assertSiteSeesWrites(t *testing.T, env *harness.Env) {
	t.Helper()
	const groups = `['default', 'everywhere', 'users', 'private', 'counts']`
	askKeeper(t, env, `foreach (`+groups+` as $group) { wp_cache_set('key', 'new', $group); }
		wp_cache_flush_runtime();
		if (wp_cache_get('key', 'private') || wp_cache_get('key', 'counts')) { throw new Exception('a non-persistent group was stored'); }`)
	assert.JSONEq(t, `[["new","new","new",false,false], [false,"new","new",false,false]]`, env.Eval(`
		$read = fn () => array_map(fn ($group) => wp_cache_get('key', $group), `+groups+`);
		echo json_encode([$read(), switch_to_blog(2) ? $read() : null]);`))
}

func TestProcessesShareNoConnectionOfRedisObjectCache(t *testing.T) {
	t.Parallel()
	for _, client := range []string{"phpredis", "predis", "credis"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			if client != "phpredis" {
				rigtest.Slow(t)
			}
			redis := rigtest.Redis(t)
			env := withSite(t, rig.SiteOptions{Redis: redis, Config: fmt.Sprintf(`define('WP_REDIS_CLIENT', '%s');
				define('WP_REDIS_PASSWORD', '%s'); define('WP_REDIS_DATABASE', 3); define('WP_REDIS_PREFIX', 'shop:');`, client, redisPassword)})
			require.NoError(t, redis.RequirePassword(t.Context(), redisPassword))
			env.Eval(`wp_cache_set('from', 'the site');`)

			assert.True(t, assertOwnConnections(t, env, `Handlers\Run`, `(wp_cache_get('from') === 'the site' ? `+cacheEcho+` : null)`,
				`$GLOBALS['wp_object_cache']->redis_instance()->client('id')`))
		})
	}
}

// socketInode is the inode of the process's one persistent socket to the port. Processes that shared it would agree on it.
func socketInode(port int) string {
	return fmt.Sprintf(`fstat(current(array_filter(get_resources('persistent stream'),
		fn ($socket) => stream_socket_get_name($socket, true) === '127.0.0.1:%d')))['ino']`, port)
}

func TestProcessesShareNoConnectionToMemcached(t *testing.T) {
	t.Parallel()
	first, second, sessions := rigtest.Memcached(t), rigtest.Memcached(t), rigtest.Memcached(t)
	env := withSite(t, rig.SiteOptions{Memcached: first, Config: fmt.Sprintf(
		`$memcached_servers = ['default' => ['127.0.0.1:%d'], 'options' => ['127.0.0.1:%d']];`, second.Port, sessions.Port)})

	assert.True(t, assertOwnConnections(t, env, `Handlers\Run`, cacheEcho, socketInode(first.Port)))
}

func TestJobWaitsWhileRedisIsDownAndTheSiteNeedsIt(t *testing.T) {
	t.Parallel()
	redis := rigtest.Redis(t)
	env := withSite(t, rig.SiteOptions{Redis: redis})
	worker := env.Work("--workers=1")
	last := addPHP(env, "", `Plain\act(['until' => 'go']); exit;`)
	env.WaitForMarks(1)
	redis.Stop()
	env.Release("go")
	env.WaitForStatus(last, "buried")

	id := addPHP(env, "waits", `return wp_cache_set('key', 1);`)
	env.WaitFor("the refusal", func() bool { return strings.Contains(worker.Stderr(), "the site failed to boot") })
	require.NoError(t, redis.Restart(t.Context()))

	finish(t, env, id)
	assert.Equal(t, 1, env.Job(id).Attempts)
	assert.JSONEq(t, "true", string(markOf(t, env, "waits").Data))
	worker.Stop()
}

func TestRefusedRedisPasswordStaysSecret(t *testing.T) {
	t.Parallel()
	redis := rigtest.Redis(t)
	env := withSite(t, rig.SiteOptions{Redis: redis, Config: `define('WP_REDIS_PASSWORD', '` + redisPassword + `');`})
	require.NoError(t, redis.RequirePassword(t.Context(), redisPassword))
	worker := env.Work("--workers=1", harness.PHPFlag(t, "-d", "zend.exception_ignore_args=0", "-d", "zend.exception_string_param_max_len=15"))
	env.WaitForStatus(addPHP(env, "", `$GLOBALS['wp_object_cache']->redis_instance()->config('SET', 'requirepass', 'another'); exit;`), "buried")

	env.Add(`Plain\Act`, `{}`)
	env.WaitFor("the refusal", func() bool { return strings.Contains(worker.Stderr(), "the site failed to boot") })

	assert.NotContains(t, worker.Stop().Stderr, redisPassword)
}

// The real drop-ins are not on every machine.
func TestProcessWhoseDropInHasLostItsServerIsReplaced(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess + `define('CACHE_FLUSHES_RUNTIME', true);`})
	require.NoError(t, os.Symlink(rigtest.Fixture("php/handlers-object-cache.php"), filepath.Join(env.Site.Dir, "wp-content/object-cache.php")))
	worker := env.Work("--workers=1")
	lost := ask(t, env, `$GLOBALS['cacheIsLost'] = true;`)
	env.WaitFor("another process", func() bool { return ask(t, env, "").Pid != lost.Pid })
	worker.Stop()
}
