// Package operate_test drives the commands with which an operator looks at jobs and steps in.
package operate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

type columns = harness.Columns

// on runs a command that must succeed on a job.
func on(env *harness.Env, command string, id int64) string {
	env.T.Helper()
	return env.MustRun(command, fmt.Sprint(id))
}

// decode runs a command with --format=json.
func decode[T any](env *harness.Env, args ...string) (result T) {
	env.T.Helper()
	require.NoError(env.T, json.Unmarshal([]byte(env.MustRun(append(args, "--format=json")...)), &result))
	return result
}

// ids are those of the rows that a command lists, in its order.
func ids(env *harness.Env, args ...string) (listed []int64) {
	env.T.Helper()
	for _, row := range decode[[]struct{ ID int64 }](env, args...) {
		listed = append(listed, row.ID)
	}
	return listed
}

// why returns the kinds of a job's reasons, and their text.
func why(env *harness.Env, id int64) (kinds, text string) {
	env.T.Helper()
	for _, reason := range decode[struct{ Why []struct{ Kind, Text string } }](env, "inspect", fmt.Sprint(id)).Why {
		kinds, text = kinds+" "+reason.Kind, text+reason.Text+"\n"
	}
	return strings.TrimSpace(kinds), text
}

func assertWhy(env *harness.Env, id int64, wantKinds, pattern string) {
	env.T.Helper()
	kinds, text := why(env, id)
	require.Equal(env.T, wantKinds, kinds, text)
	require.Regexp(env.T, pattern, text)
}

// checksums covers all tables, and so also shows a new one.
func checksums(env *harness.Env) map[string]int64 {
	env.T.Helper()
	var tables []string
	require.NoError(env.T, env.DB.SQL.SelectContext(env.T.Context(), &tables, "SHOW TABLES"))
	sums := map[string]int64{}
	for _, table := range tables {
		var sum int64
		require.NoError(env.T, env.DB.SQL.QueryRowContext(env.T.Context(), "CHECKSUM TABLE "+table).Scan(new(string), &sum))
		sums[table] = sum
	}
	return sums
}
