package app_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlagsWorkAnywhereAndAsVariables(t *testing.T) {
	env := goOnly(t)
	variables := []string{"QUEUETY_WORKER_QUEUE=mail", "QUEUETY_WORKER_PRIORITY=high", `QUEUETY_WORKER_PAYLOAD={"a":1}`}

	for name, c := range map[string]struct {
		line string
		vars []string
	}{
		"after the argument":   {line: `dispatch go --queue=mail --priority=2 --payload={"a":1}`},
		"before the argument":  {line: `dispatch --queue mail --priority 2 --payload {"a":1} go`},
		"before the command":   {line: `--queue mail --priority=2 --payload {"a":1} dispatch go`},
		"the last of two wins": {line: `--queue=other dispatch -priority high go --payload={"a":1} --queue=mail`},
		"variables":            {line: "dispatch go", vars: variables},
		"flags beat variables": {line: "dispatch go --queue=mail", vars: append(variables[1:], "QUEUETY_WORKER_QUEUE=other")},
	} {
		t.Run(name, func(t *testing.T) {
			view := env.Within(t, c.vars...)
			job := view.Job(view.Dispatched(strings.Fields(c.line)...))
			assert.Equal(t, []any{"go", "mail", 2, `{"a":1}`}, []any{job.Handler, job.Queue, job.Priority, job.Payload})
		})
	}
}

func TestPoolSizeFlagBeatsTheOtherKindsVariable(t *testing.T) {
	env := goOnly(t)

	t.Run("--max-workers", func(t *testing.T) {
		assert.Contains(t, env.Within(t, "QUEUETY_WORKER_WORKERS=8").MustRun("flush", "--max-workers=2"), "Flushed")
	})
	t.Run("--workers", func(t *testing.T) {
		assert.Contains(t, env.Within(t, "QUEUETY_WORKER_MAX_WORKERS=8").MustRun("flush", "--workers=1"), "Flushed")
	})
}

func TestEveryFlagHasAVariableThatMayBeEmpty(t *testing.T) {
	env := goOnly(t)
	var empty []string
	for _, command := range []string{"work", "flush", "dispatch", "status"} {
		flags := regexp.MustCompile(`(?m)^ +--([a-z-]+).*$`).FindAllStringSubmatch(env.MustRun(command, "--help"), -1)
		require.NotEmpty(t, flags)
		for _, flag := range flags {
			if name := flag[1]; name != "help" {
				variable := "QUEUETY_WORKER_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
				assert.Contains(t, flag[0], variable)
				empty = append(empty, variable+"=")
			}
		}
	}
	env = env.Within(t, append(empty, env.Vars...)...)

	first, second := env.Dispatched("dispatch", "go"), env.Dispatched("dispatch", "go")

	assert.NotEqual(t, first, second)
	assert.Equal(t, "Success: Flushed 2 jobs.\n", env.MustRun("flush"))
	assert.Regexp(t, `(?m)^default +0 +0 +2 `, env.MustRun("status"))
}

func TestHelpShowsNoPassword(t *testing.T) {
	env := goOnly(t)

	for line, want := range map[string]string{
		"": "dispatch", "--help": "dispatch", "help": "dispatch", "help work": "--workers", "-h work": "--workers",
		"dispatch --help": "--payload", "limit --help": "unset", "limit set --help": "HANDLER MAX WINDOW",
	} {
		printed := env.MustRun(strings.Fields(line)...)
		assert.Contains(t, printed, want, line)
		env.AssertNoPassword(printed)
	}
}
