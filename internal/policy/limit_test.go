package policy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

func TestReadLimit(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]policy.Limit{
		``:             {},
		`null`:         {},
		`false`:        {},
		`[]`:           {},
		`[10, 60]`:     {Max: 10, Window: time.Minute},
		`["10", "60"]`: {Max: 10, Window: time.Minute},
		`[10.9, 60.9]`: {Max: 10, Window: time.Minute},
		`[1,31622400]`: {Max: 1, Window: policy.LongestWindow},
	} {
		got := policy.ReadLimit([]byte(value))
		assert.Equal(t, want, got, value)
		require.NoError(t, got.Check("mail"))
	}
}

// Taken for no limit, a mistyped one would flood what it was meant to protect.
func TestMalformedLimitIsNotTheAbsenceOfOne(t *testing.T) {
	t.Parallel()
	for _, value := range []string{
		`10`, `true`, `"10/60"`, `[10]`, `[0,60]`, `[-1,60]`, `[10,0]`, `[10,0.5]`, `[10,"1m"]`, `[null,60]`, `["NaN",60]`,
		`[2147483648,60]`, `[1,31622401]`, `[1,1e300]`, `{"max":10}`,
	} {
		limit := policy.ReadLimit([]byte(value))
		assert.False(t, limit.IsZero(), value)
		assert.Zero(t, limit.Max, value)
		assert.ErrorContains(t, limit.Check("mail"), value+" of handler mail")
	}
}

func TestNewLimitKeepsWholeMilliseconds(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "5 in 0.25s", policy.NewLimit(5, 250900*time.Microsecond).String())
	assert.Error(t, policy.NewLimit(5, 900*time.Microsecond).Check("mail"))
}

func TestLimitIsSpelledWithoutAnExponent(t *testing.T) {
	t.Parallel()
	for window, spelled := range map[time.Duration]string{time.Millisecond: "2 in 0.001s", 366 * 24 * time.Hour: "2 in 31622400s"} {
		assert.Equal(t, spelled, policy.NewLimit(2, window).String())
	}
}

func TestLimitsAreJoinedWithoutLosingOne(t *testing.T) {
	t.Parallel()
	second, day, malformed := policy.NewLimit(5, time.Second), policy.NewLimit(900, 24*time.Hour), policy.NewLimit(0, time.Second)
	both := policy.Limit{}.And(second).And(day).And(second)
	assert.Equal(t, []policy.Limit{second, day}, both.Parts())
	assert.Equal(t, day.Window, both.Span())
	assert.Equal(t, malformed, both.And(malformed).And(day))

	for runs := range int64(100) {
		both = both.And(policy.NewLimit(runs+1, time.Hour))
	}
	assert.ErrorContains(t, both.Check("mail"), "over 32 windows")
}
