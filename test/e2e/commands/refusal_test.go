package commands_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// wrongPassword is the one that tests mistype. It must stay as secret as the right one.
const wrongPassword = "n0t-the-passw0rd"

// assertRefused runs a command that must exit 1 with one message, which has each of the wanted parts
// and no password, and must leave the tables as they were.
func assertRefused(env *harness.Env, args []string, want ...string) {
	t := env.T
	t.Helper()
	before := checksums(env)

	result := env.Run(args...)

	assert.Equal(t, 1, result.Code, "exit code")
	assert.Empty(t, result.Stdout)
	assert.Regexp(t, `\AError: .{1,700}\n\z`, result.Stderr, "one line of a readable length")
	for _, part := range want {
		assert.Contains(t, result.Stderr, part)
	}
	assertNoPassword(env, result.Stderr)
	assert.Equal(t, before, checksums(env), "the tables")
}

func assertNoPassword(env *harness.Env, printed string) {
	env.T.Helper()
	// The end of the rig's password is plain letters, which no quoting would disguise.
	assert.NotContains(env.T, printed, env.DB.Password[len(env.DB.Password)-12:])
	assert.NotContains(env.T, printed, wrongPassword)
}

// checksums covers the plugin's tables and the worker's. WordPress writes to its own whenever it boots.
func checksums(env *harness.Env) map[string]int64 {
	env.T.Helper()
	sums := map[string]int64{}
	for _, table := range column(env, "SHOW TABLES LIKE '%queuety%'") {
		var sum int64
		require.NoError(env.T, env.DB.SQL.QueryRowContext(env.T.Context(), "CHECKSUM TABLE "+table).Scan(new(string), &sum))
		sums[table] = sum
	}
	return sums
}

// words splits a command line that needs no quoting.
func words(line string) []string {
	return strings.Fields(line)
}
