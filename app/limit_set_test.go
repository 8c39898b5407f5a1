package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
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
