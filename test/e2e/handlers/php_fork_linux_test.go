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

// crowdReport is what one of several jobs that run at once saw of its connections.
type crowdReport struct {
	Wrong       int
	Connections []json.Number
	Parent      int
	Random      int
}

// assertOwnConnections has each job of a crowd ask 100 questions, with the PHP expression echo, which must answer $question.
// It reports whether the jobs' processes were forks.
func assertOwnConnections(t *testing.T, env *harness.Env, handler, echo, connectionIDs string, flags ...string) (forked bool) {
	t.Helper()
	env.AddMany(crowd, handler, snippet("report", `
		Plain\act(['tag' => 'ready', 'until' => 'go']);
		for ($wrong = $i = 0; $i < 100; $i++) {
			$question = getmypid() . "x$i";
			$wrong += (int) (`+echo+` !== $question);
		}
		return ['wrong' => $wrong, 'connections' => (array) `+connectionIDs+`, 'parent' => posix_getppid(), 'random' => mt_rand()];`), oneAttempt)
	worker := env.Work(append(flags, fmt.Sprint("--workers=", crowd))...)
	env.WaitForMarks(crowd)
	env.Release("go")

	connections, draws := map[json.Number]bool{}, map[int]bool{}
	for _, mark := range env.WaitForMarks(2 * crowd)[crowd:] {
		var report crowdReport
		require.NoError(t, json.Unmarshal(mark.Data, &report))
		assert.Zero(t, report.Wrong, "answers that were another job's")
		require.NotEmpty(t, report.Connections)
		for _, id := range report.Connections {
			assert.False(t, connections[id], "connection %s is shared", id)
			connections[id] = true
		}
		draws[report.Random], forked = true, report.Parent != worker.Pid()
	}
	assert.Len(t, draws, crowd)
	worker.Stop()
	return forked
}

func TestProcessesShareNoDatabaseConnection(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive, Config: `$GLOBALS['early'] = new mysqli(DB_HOST, DB_USER, DB_PASSWORD);`})
	env.AddMustUse(`function second() { static $db; return $db ??= new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST); } second();`)
	each := func(query string) string {
		return fmt.Sprintf(`[$wpdb->get_var(%[1]s), second()->get_var(%[1]s), $GLOBALS['early']->query(%[1]s)->fetch_column(),
			Queuety\Queuety::connection()->pdo()->query(%[1]s)->fetchColumn()]`, query)
	}
	echo, ids := `join(array_unique(`+each(`"SELECT '$question'"`)+`))`, each(`'SELECT CONNECTION_ID()'`)

	assert.True(t, assertOwnConnections(t, env, `Handlers\PluginRun`, echo, ids))
	assert.False(t, assertOwnConnections(t, env.Apart(t), `Handlers\PluginRun`, echo, ids, "--no-fork"))
}

func TestLastOutputOfAnUnforkedProcessExplainsItsDeath(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	id := addPHP(env, "killed", `echo "last words\n"; posix_kill(getmypid(), SIGKILL);`)
	env.MustRun("flush", "--no-fork")
	failure{`QueuetyWorker\ProcessDied`, `signal: killed`, "last words"}.assertMatches(t, burialOf(t, env, id))
}
