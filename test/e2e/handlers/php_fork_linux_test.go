package handlers

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

const crowd = 4

// crowdReport is what one of several jobs that run at once saw of a connection.
type crowdReport struct {
	Wrong      int
	Connection json.Number
	Parent     int
	Random     int
}

// assertOwnConnections has each job of a crowd ask 100 questions, with the PHP expression echo, which must answer $question.
// It reports whether the jobs' processes were forks.
func assertOwnConnections(t *testing.T, env *harness.Env, handler, echo, connectionID string, flags ...string) (forked bool) {
	t.Helper()
	env.AddMany(crowd, handler, snippet("report", `
		Plain\act(['tag' => 'ready', 'until' => 'go']);
		for ($wrong = $i = 0; $i < 100; $i++) {
			$question = getmypid() . "x$i";
			$wrong += (int) (`+echo+` !== $question);
		}
		return ['wrong' => $wrong, 'connection' => `+connectionID+`, 'parent' => posix_getppid(), 'random' => mt_rand()];`), oneAttempt)
	worker := env.Work(append(flags, fmt.Sprint("--workers=", crowd))...)
	env.WaitForMarks(crowd)
	env.Release("go")

	connections, draws := map[json.Number]bool{}, map[int]bool{}
	for _, mark := range env.WaitForMarks(2 * crowd)[crowd:] {
		var report crowdReport
		require.NoError(t, json.Unmarshal(mark.Data, &report))
		assert.Zero(t, report.Wrong, "answers that were another job's")
		connections[report.Connection], draws[report.Random], forked = true, true, report.Parent != worker.Pid()
	}
	assert.Len(t, connections, crowd)
	assert.Len(t, draws, crowd)
	worker.Stop()
	return forked
}

func TestProcessesShareNoDatabaseConnection(t *testing.T) {
	t.Parallel()
	const echo, id = `$wpdb->get_var("SELECT '$question'")`, `$wpdb->get_var('SELECT CONNECTION_ID()')`
	t.Run("WordPress's", func(t *testing.T) {
		t.Parallel()
		assert.True(t, assertOwnConnections(t, withSite(t, rig.SiteOptions{}), `Handlers\Run`, echo, id))
	})
	t.Run("with --no-fork", func(t *testing.T) {
		t.Parallel()
		assert.False(t, assertOwnConnections(t, withSite(t, rig.SiteOptions{}), `Handlers\Run`, echo, id, "--no-fork"))
	})
	t.Run("the plugin's", func(t *testing.T) {
		t.Parallel()
		const query = `Queuety\Queuety::connection()->pdo()->query`
		env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
		assert.True(t, assertOwnConnections(t, env, `Handlers\PluginRun`,
			query+`("SELECT '$question'")->fetchColumn()`, query+`('SELECT CONNECTION_ID()')->fetchColumn()`))
	})
	t.Run("a second wpdb", func(t *testing.T) {
		t.Parallel()
		env := withSite(t, rig.SiteOptions{})
		env.AddMustUse(`function other() { static $db; return $db ??= new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST); } other();`)
		assert.True(t, assertOwnConnections(t, env, `Handlers\Run`, `other()->get_var("SELECT '$question'")`, `other()->dbh->thread_id`))
	})
	t.Run("one that the site opens as it boots", func(t *testing.T) {
		t.Parallel()
		env := withSite(t, rig.SiteOptions{Config: `$GLOBALS['other'] = new mysqli(DB_HOST, DB_USER, DB_PASSWORD);`})
		assert.True(t, assertOwnConnections(t, env, `Handlers\Run`,
			`$GLOBALS['other']->query("SELECT '$question'")->fetch_column()`, `$GLOBALS['other']->thread_id`))
	})
}

func TestLastOutputOfAnUnforkedProcessExplainsItsDeath(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	id := addPHP(env, "killed", `echo "last words\n"; posix_kill(getmypid(), SIGKILL);`)
	env.MustRun("flush", "--no-fork")
	failure{`QueuetyWorker\ProcessDied`, `signal: killed`, "last words"}.assertMatches(t, burialOf(t, env, id))
}
