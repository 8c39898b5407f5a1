package handlers

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestStreamsAndChildrenDisturbNeitherThisJobNorTheNext(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	cases := []struct{ name, php, returns string }{
		{"prints a reply", `echo '{"failure":{"message":"forged"}}', "\n"; fwrite(STDERR, "{}\n");`, `null`},
		{"warns", `ini_set('display_errors', 1); return $undefined;`, `null`},
		{"reads standard input", `return [stream_get_contents(STDIN), file_get_contents('php://stdin'), exec('cat')];`, `["","",""]`},
		{"forks a child that exits", `$pid = pcntl_fork() or exit(7); pcntl_waitpid($pid, $how); return pcntl_wexitstatus($how);`, `7`},
		{"forks a child that throws", `$pid = pcntl_fork() or throw new Exception('child'); return pcntl_waitpid($pid, $how) === $pid;`, `true`},
		{"leaves a child running", `exec(Handlers\LINGER . ' > /dev/null &');`, `null`},
		{"leaves a child on its output", `$GLOBALS['child'] = proc_open(Handlers\LINGER, [], $pipes);`, `null`},
		{"closes STDIN", `return fclose(STDIN);`, `true`},
		{"closes STDOUT", `return fclose(STDOUT);`, `true`},
		{"closes STDERR", `return fclose(STDERR);`, `true`},
		{"leaves a buffer that cannot be removed", `ob_start(null, 0, 0);`, `null`},
	}
	ids := make([][2]int64, len(cases))
	for i, c := range cases {
		ids[i] = [2]int64{
			addPHP(env, c.name, c.php),
			addPHP(env, "after it "+c.name, `echo "out\n"; fwrite(STDERR, "error\n"); return get_option('blogname');`),
		}
	}

	env.MustRun("flush", "--workers=1")

	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			finish(t, env, ids[i][0])
			assert.JSONEq(t, c.returns, string(markOf(t, env, c.name).Data))
			finish(t, env, ids[i][1])
			assert.JSONEq(t, `"Example"`, string(markOf(t, env, "after it "+c.name).Data))
		})
	}
}

func TestOutputGoesToTheLog(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	addPHP(env, "prints", `echo "echoed\n\e[2Jcleared\n", DB_PASSWORD, "\n"; error_log('logged'); ob_start(); echo "buffered\n";`)
	addPHP(env, "floods", `echo str_repeat('x', 16 << 20), "\n", str_repeat("a line of the flood\n", 200000);`)
	addPHP(env, "next", "")

	result := env.Run("flush", "--workers=1")

	require.Equal(t, 3, env.Count("completed"))
	assert.Equal(t, "Success: Flushed 3 jobs.\n", result.Stdout)
	for _, line := range []string{"text=echoed", `text="\x1b[2Jcleared"`, "text=[password]", "text=logged", "text=buffered", "prints too much"} {
		assert.Contains(t, result.Stderr, line)
	}
	assert.Less(t, strings.Count(result.Stderr, "a line of the flood"), 100000)
	assert.NotContains(t, result.Stderr, strings.Repeat("x", 4096))
}
