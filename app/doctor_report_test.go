package app_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

type finding struct{ Check, Status, Finding, Fix string }

type report []finding

// doctor runs the command, and checks what must hold for any report.
func doctor(env *harness.Env, flags ...string) (found report) {
	t := env.T
	t.Helper()
	before := snapshot(env)
	result := env.Run(append([]string{"doctor", "--format=json"}, flags...)...)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &found), result.Stderr)

	var checks []string
	for _, one := range found {
		checks = append(checks, one.Check)
		assert.Equal(t, one.Status == "broken" || one.Status == "warning", one.Fix != "", "whether %v has a fix", one)
	}
	assert.Len(t, slices.Compact(checks), 14, "every check is reported")
	assert.Equal(t, min(len(found.with("broken")), 1), result.Code, "exit code")
	assert.NotContains(t, result.Stdout+result.Stderr, env.DB.Password[len(env.DB.Password)-12:])
	assert.Equal(t, before, snapshot(env), "the tables")
	return found
}

// with returns the checks that have a status.
func (r report) with(status string) (checks []string) {
	for _, one := range r {
		if one.Status == status {
			checks = append(checks, one.Check)
		}
	}
	return slices.Compact(checks)
}

func (r report) require(t *testing.T, check, status, part string) finding {
	t.Helper()
	i := slices.IndexFunc(r, func(one finding) bool {
		return one.Check == check && one.Status == status && strings.Contains(one.Finding, part)
	})
	require.GreaterOrEqual(t, i, 0, "no %s finding of %s has %q in %v", status, check, part, r)
	return r[i]
}

// snapshot leaves out WordPress's tables, which it writes to whenever it boots, and those that a live worker does.
func snapshot(env *harness.Env) map[string]int64 {
	env.T.Helper()
	var tables []string
	require.NoError(env.T, env.DB.SQL.SelectContext(env.T.Context(), &tables, "SHOW TABLES LIKE '%queuety%'"))
	sums := map[string]int64{}
	for _, table := range tables {
		var sum int64
		if !strings.HasSuffix(table, "worker_workers") && !strings.HasSuffix(table, "worker_handlers") {
			require.NoError(env.T, env.DB.Server.Root.QueryRowContext(env.T.Context(), "CHECKSUM TABLE "+env.DB.Name+"."+table).Scan(new(string), &sum))
		}
		sums[table] = sum
	}
	return sums
}

// applyFixes does what the report says, where that is to run SQL or a command.
func applyFixes(env *harness.Env, found report) {
	env.T.Helper()
	for _, one := range found {
		if _, command, ok := strings.Cut(one.Fix, "`queuety-worker "); ok {
			env.MustRun(strings.Fields(strings.TrimSuffix(command, "`"))...)
		} else if strings.HasPrefix(one.Fix, "run GRANT ") {
			env.DB.Server.Root.MustExecContext(env.T.Context(), strings.TrimPrefix(one.Fix, "run "))
		} else if strings.HasPrefix(one.Fix, "run ALTER ") {
			env.Exec(strings.TrimPrefix(one.Fix, "run "))
		}
	}
}

func TestDoctorPrintsForPeople(t *testing.T) {
	env := goOnly(t)
	env.Add("evil\x1b[2J\nok", `{}`, harness.Columns{"queue": "odd\x1b[2J\nok"})

	printed := env.MustRun("doctor")

	assert.Regexp(t, `(?m)^ok +database +(MariaDB|MySQL) \d+\.\d+`, printed)
	assert.Regexp(t, `(?m)^warning +queues +the queue odd.*\n +Fix: add it`, printed)
	assert.Contains(t, printed, "Success: Nothing is broken; 2 warnings.")
	assert.NotContains(t, printed, "\x1b")
	assert.Empty(t, env.MustRun("doctor", "--quiet"))
	assert.Contains(t, env.MustRun("doctor", "--format=CSV"), "check,status,finding,fix\nphp,skipped,")

	result := env.Run("doctor", "--quiet", "--table-prefix=other_")
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `\Abroken +tables +none .* other_queuety_jobs\n +Fix: check the table prefix.*\n\z`, result.Stdout)
	assert.Equal(t, "Error: 1 thing is broken; each is listed with its fix\n", result.Stderr)

	for _, flag := range []string{"--format=xml", "--log-format=xml", "--workers=0", "--table-names=jobs", "--url=example.test"} {
		result := env.Run("doctor", flag)
		assert.Equal(t, harness.Result{Code: 1, Stderr: result.Stderr}, result)
		assert.Contains(t, result.Stderr, strings.Split(flag, "=")[0])
	}
}
