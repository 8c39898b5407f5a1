package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestWindowSpellings(t *testing.T) {
	env := goOnly(t)
	for typed, seconds := range map[string]float64{"60": 60, "90s": 90, "2m": 120, "1d": 86400, "500ms": 0.5} {
		env.MustRun("limit", "set", "fax", "5", typed)
		assert.InDelta(t, seconds, harness.Decode[[]struct{ Window float64 }](env, "limit", "list")[0].Window, 0, typed)
	}
}

func TestBadLimitCommandsNameTheHandlerAndChangeNothing(t *testing.T) {
	env := goOnly(t)
	env.MustRun("limit", "set", "send_fax", "5", "60")
	for _, args := range [][]string{
		{"set", "send_fax", "0", "60"},
		{"set", "send_fax", "-1", "60"},
		{"set", "send_fax", "1.5", "60"},
		{"set", "send_fax", "5", "0"},
		{"set", "send_fax", "5", "-60"},
		{"set", "send_fax", "5", ""},
		{"set", "send_fax", "5", "soon"},
		{"set", "send_fax", "5", "400d"},
		{"unset", "send_fax", "--source=dispatch"},
		{"unset", "send_fax_2"},
	} {
		env.AssertRefused(append([]string{"limit"}, args...), "send_fax")
	}
}

func TestLimitSetWarnsOfANameThatNobodyHas(t *testing.T) {
	const warning = "no handler or job has that name"
	env := withSite(t, rig.SiteOptions{})
	set := func(name string) string {
		result := env.Run("limit", "set", name, "10", "1m")
		assert.Zero(t, result.Code, name)
		assert.Contains(t, result.Stdout, "Limited "+name)
		return result.Stderr
	}
	assert.Regexp(t, warning+".*send_emial", set("send_emial"))

	env.Add("of_a_job", "{}", harness.Columns{"status": "completed"})
	env.Exec("INSERT INTO wp_queuety_worker_handlers VALUES ('of_the_fleet', UTC_TIMESTAMP())")
	env.Exec("INSERT INTO wp_queuety_schedules (handler, payload, expression, expression_type, next_run) VALUES ('due', '{}', '1 day', 'interval', NOW())")
	for _, name := range []string{"go", "OF_A_JOB", "Of_The_Fleet", "due", `Plain\Act`} {
		assert.Empty(t, set(name), name)
	}

	env.AddMustUse(`absent_function();`)
	assert.Regexp(t, warning+".*PHP was not asked", set("send_emial"))
}

func TestLimitSetSaysWhatItReplaces(t *testing.T) {
	env := goOnly(t)
	assert.NotContains(t, env.MustRun("limit", "set", "go", "10", "1s"), "replaces")
	assert.NotContains(t, env.MustRun("limit", "set", "go", "10", "1s"), "replaces")
	assert.Regexp(t, "replaces 10 in 1s.*quota set", env.MustRun("limit", "set", "GO", "500", "1h"))
}
