package handlers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

type phpFailure struct {
	name, php string
	want      failure // patterns
}

// siteTimeout leaves a job's timeout to the site.
const siteTimeout = 0

func addTimedPHP(env *harness.Env, tag, php string, timeout int) int64 {
	env.T.Helper()
	runtime := fmt.Sprintf(`,"__queuety_runtime":{"timeout_seconds":%d}}`, timeout)
	return env.Add(`Handlers\Run`, strings.TrimSuffix(snippet(tag, php), "}")+runtime, oneAttempt)
}

// assertFailures runs each case between two jobs that must complete, in one process unless the case ends it.
func assertFailures(t *testing.T, timeout int, replacesProcess bool, cases []phpFailure) {
	t.Helper()
	env := withSite(t, rig.SiteOptions{Config: keptProcess})
	ids := make([]int64, len(cases))
	for i, c := range cases {
		addPHP(env, "before "+c.name, "")
		ids[i] = addTimedPHP(env, c.name, c.php, timeout)
		addPHP(env, "after "+c.name, "return get_option('half_done');")
	}

	worker := env.Work("--workers=1")
	for i, c := range cases {
		env.WaitForMarks(2 * (i + 1))
		t.Run(c.name, func(t *testing.T) {
			c.want.assertMatches(t, burialOf(t, env, ids[i]))
			assert.Equal(t, []string{"started", "buried"}, env.Events(ids[i]))
			before, after := markOf(t, env, "before "+c.name), markOf(t, env, "after "+c.name)
			assert.Equal(t, replacesProcess, before.Pid != after.Pid, "whether the process was replaced")
			assert.Equal(t, "false", string(after.Data), "what an open transaction wrote")
		})
	}
	worker.Stop()
}

const halfDone = `$wpdb->query('START TRANSACTION'); add_option('half_done', 1);`

func TestThrowLeavesAKeptProcessFit(t *testing.T) {
	t.Parallel()
	const inRun = `Handlers\\run\(`
	assertFailures(t, siteTimeout, false, []phpFailure{
		{"Error", `missing();`, failure{"Error", `^Call to undefined function missing\(\)$`, inRun}},
		{"no message", `throw new Exception();`, failure{"Exception", `^$`, inRun}},
		{"inside a hook", `add_action('x', fn () => throw new Exception('hooked')); do_action('x');`, failure{"Exception", `^hooked$`, `do_action`}},
		{
			"long text", `throw new Exception('x' . str_repeat('é', 5 << 20));`,
			failure{"Exception", "^x" + strings.Repeat("é{1000}", 30) + "[^\ufffd]*$", inRun},
		},
		{"long text of control characters", `throw new Exception(str_repeat("\1", 1 << 20));`, failure{"Exception", `^\x01{1000}`, inRun}},
		{"text that is not UTF-8", `throw new Exception("caf\xe9 \0 au lait");`, failure{"Exception", `^caf.* au lait$`, inRun}},
		{
			"long trace", `function down($n) { $n ? down($n - 1) : throw new Exception('deep'); } down(20000);`,
			failure{"Exception", `^deep$`, `^.+\(\d+\)\n#0 .*down\(`},
		},
	})
}

func TestDeathIsAnOrdinaryFailure(t *testing.T) {
	t.Parallel()
	const (
		exited = `QueuetyWorker\Exited`
		fatal  = `QueuetyWorker\FatalError`
		wpDie  = `QueuetyWorker\WpDie`
		died   = `QueuetyWorker\ProcessDied`
		where  = `handlers\.php\(\d+\)`
	)
	assertFailures(t, siteTimeout, true, []phpFailure{
		{"exit", halfDone + `exit;`, failure{exited, `exit\(\)`, ""}},
		{"die with a reason", `die('cannot reach the shop');`, failure{exited, `die\(\)`, "cannot reach the shop"}},
		{"wp_die", `wp_die('<b>No</b> &amp; never');`, failure{wpDie, `^wp_die: No & never$`, where}},
		{"wp_die with a WP_Error", `try { wp_die(new WP_Error('x', 'Denied')); } catch (Exception) {}`, failure{wpDie, `Denied`, where}},
		{"fatal error", `eval('function wp_die() {}');`, failure{fatal, `Cannot redeclare .*wp_die`, where}},
		{
			"out of memory", `ini_set('memory_limit', memory_get_usage(true) + (8 << 20)); for ($all = []; ; $all = [$all, str_repeat('x', rand(1, 99))]);`,
			failure{fatal, `Allowed memory size`, where},
		},
		{
			"out of memory by recursion", `ini_set('memory_limit', memory_get_usage(true) + (8 << 20)); function down() { down(); } down();`,
			failure{fatal, `Allowed memory size`, where},
		},
		{"SIGKILL", `posix_kill(getmypid(), SIGKILL);`, failure{died, `signal: killed`, ""}},
		{"SIGTERM", `posix_kill(getmypid(), SIGTERM); sleep(60);`, failure{died, `signal: terminated`, ""}},
		{
			"a signal, with a child that holds the pipes", `proc_open(Handlers\LINGER, [], $pipes); posix_kill(getmypid(), SIGKILL);`,
			failure{died, `signal: killed`, ""},
		},
	})
}

func TestOpenTransactionIsRolledBack(t *testing.T) {
	t.Parallel()
	open := failure{`QueuetyWorker\OpenTransaction`, `transaction open, which was rolled back`, ""}
	env := withSite(t, rig.SiteOptions{})
	begun := addPHP(env, "begun", halfDone)
	implied := addPHP(env, "implied", `$wpdb->query('SET autocommit = 0'); add_option('half_done', 1);`)
	thrown := addPHP(env, "thrown", halfDone+`throw new Exception('midway');`)
	addPHP(env, "committed", `$wpdb->query('START TRANSACTION'); add_option('done', 1); $wpdb->query('COMMIT');`)
	addPHP(env, "leaves autocommit off", `$wpdb->query('SET autocommit = 0'); add_option('done_too', 1); $wpdb->query('COMMIT');`)
	innocent := addPHP(env, "innocent", `add_option('done_as_well', 1);`)

	env.MustRun("flush", "--workers=1")

	open.assertMatches(t, burialOf(t, env, begun))
	open.assertMatches(t, burialOf(t, env, implied))
	assert.Equal(t, "midway", burialOf(t, env, thrown).message)
	assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name = 'half_done'"))
	finish(t, env, innocent)
	assert.Equal(t, 3, env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name LIKE 'done%'"))
}

func TestOpenTransactionOnThePluginsConnectionIsRolledBack(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	var ids []int64
	for _, begin := range []string{`beginTransaction()`, `exec('START TRANSACTION')`} {
		php := `Queuety\Queuety::connection()->pdo()->` + begin + `; Queuety\Queuety::dispatch('half_done')->id();`
		ids = append(ids, env.Add(`Handlers\PluginRun`, snippet(begin, php), oneAttempt))
	}

	env.MustRun("flush", "--workers=1")

	for _, id := range ids {
		assert.Equal(t, `QueuetyWorker\OpenTransaction`, burialOf(t, env, id).class)
	}
	assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE handler = 'half_done'"))
}

func TestTimeoutStopsPHPWhateverItDoes(t *testing.T) {
	t.Parallel()
	timedOut := failure{`Queuety\Exceptions\TimeoutException`, `^Job exceeded maximum execution time of 1 seconds\.$`, ""}
	assertFailures(t, 1, true, []phpFailure{
		{"asleep", halfDone + `while (true) sleep(100);`, timedOut},
		{"deaf", `pcntl_signal(SIGTERM, SIG_IGN); while (true) sleep(100);`, timedOut},
		{"reading a socket", `$ends = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0); fgets($ends[0]);`, timedOut},
		{"in a query", `$wpdb->query('SELECT SLEEP(100)');`, timedOut},
		{"waiting for a child", `exec(Handlers\LINGER);`, timedOut},
	})
}

func TestTimeoutEndsTheHandlersChildren(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	// The child inherits the lock, which is therefore free only when both processes are gone.
	const lock = `$file = fopen(getenv('TEST_DIR') . '/lock', 'c'); flock($file, LOCK_EX);`
	stopped := addTimedPHP(env, "stopped", lock+`exec(Handlers\LINGER);`, 1)
	next := addPHP(env, "next", lock)

	env.MustRun("flush", "--workers=1")

	assert.Contains(t, burialOf(t, env, stopped).message, "maximum execution time")
	finish(t, env, next)
}

func TestConfigThatHangsHoldsUpNoOtherJob(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	hanging := env.Add(`Handlers\ConfigHangs`, "[]")
	worker := env.Work()
	env.WaitForMarks(1)

	finish(t, env, env.Add(goKind.act, tagged("other")))

	assert.Equal(t, []string{"config", "other"}, env.Tags())
	assert.Equal(t, "pending", env.Job(hanging).Status, "the other job ran while the first question was still open")
	env.Release("config")
	finish(t, env, hanging)
	worker.Stop()
}

func TestHandlerThatCannotBeBuiltUsesUpItsAttempts(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	wants := map[string]failure{
		`Handlers\Missing`:      {"RuntimeException", `^Handler not found: Handlers\\Missing$`, ""},
		`Handlers\NoHandler`:    {"RuntimeException", `handle\(array\) and config\(\)`, ""},
		`Handlers\ConfigThrows`: {"LogicException", `^no settings today$`, `config\(\)`},
		`Handlers\ConfigExits`:  {`QueuetyWorker\Exited`, `exit\(\)`, ""},
	}
	ids := map[string]int64{}
	for handler := range wants {
		ids[handler] = env.Add(handler, fmt.Sprintf(`{"tag":%q,"__queuety_runtime":{"backoff":[0]}}`, handler), columns{"max_attempts": 2})
	}
	env.Add(phpKind.act, tagged("next"))

	env.MustRun("flush", "--workers=1")

	assert.Equal(t, []string{"next"}, env.Tags())
	for handler, want := range wants {
		want.assertMatches(t, burialOf(t, env, ids[handler]))
		assert.Equal(t, []string{"started", "failed", "retried", "started", "buried"}, env.Events(ids[handler]), handler)
	}
}

func TestTraceLeavesOutTheBridge(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	id := env.Add(phpKind.act, `{"fail":"no"}`, oneAttempt)
	env.MustRun("flush")
	assert.Regexp(t, `^\S+plain\.php\(\d+\)\n#0 \S+plain\.php\(\d+\): Plain\\act\(.*\)\n#1 \[queuety-worker\]: Plain\\Act->handle\(.*\)\n#\d+ \{main\}$`, burialOf(t, env, id).trace)
}
