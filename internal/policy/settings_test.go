package policy_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

func TestPayloadOverrulesTheHandlerSettingBySetting(t *testing.T) {
	t.Parallel()
	handler := policy.Settings{
		MaxAttempts: 5, Timeout: policy.NoTimeout, Backoff: policy.Backoff{Strategy: "fixed"}, RateLimit: policy.NewLimit(9, time.Hour),
	}
	with := func(change func(*policy.Settings)) policy.Settings {
		settings := handler
		change(&settings)
		return settings
	}

	for runtime, want := range map[string]policy.Settings{
		`{"max_attempts":2}`:     with(func(s *policy.Settings) { s.MaxAttempts = 2 }),
		`{"timeout_seconds":30}`: with(func(s *policy.Settings) { s.Timeout = 30 * time.Second }),
		`{"backoff":"linear"}`:   with(func(s *policy.Settings) { s.Backoff.Strategy = "linear" }),
		`{"backoff":[0]}`:        with(func(s *policy.Settings) { s.Backoff = policy.Backoff{Delays: []time.Duration{0}} }),
		`{"rate_limit":[2,60]}`:  with(func(s *policy.Settings) { s.RateLimit = policy.NewLimit(2, time.Minute) }),

		// Only an integer over 0 counts, and only under its exact key.
		`{"max_attempts":0,"timeout_seconds":0}`:     handler,
		`{"max_attempts":-1,"timeout_seconds":-1}`:   handler,
		`{"max_attempts":"2","timeout_seconds":"2"}`: handler,
		`{"max_attempts":2.0,"timeout_seconds":2.5}`: handler,
		`{"Max_Attempts":2,"backoff":null}`:          handler,
		`[2]`:                                        handler,
		`"text"`:                                     handler,
	} {
		assert.Equal(t, want, policy.ReadReserved([]byte(`{"__queuety_runtime": `+runtime+`}`)).Settings.Or(handler), runtime)
	}
}

func TestUnknownBackoffInAPayloadSelectsTheSitesNotTheHandlers(t *testing.T) {
	t.Parallel()
	handler := policy.Settings{Backoff: policy.Backoff{Strategy: "fixed"}}
	for _, name := range []string{"unheard-of", ""} {
		settings := policy.ReadReserved([]byte(`{"__queuety_runtime":{"backoff":"` + name + `"}}`)).Settings.Or(handler)
		assert.Equal(t, 3*time.Minute, settings.Backoff.Delay(3, "linear"), name)
	}
}

func TestReservedKeysCountOnlyAtTheTop(t *testing.T) {
	t.Parallel()
	for payload, want := range map[string]policy.Reserved{
		`{"__chain_catch": "App\\Catcher"}`:                  {ChainCatch: true},
		`{"__chain_catch":null}`:                             {},
		`{"inner":{"__chain_catch":"App\\Catcher"}}`:         {},
		`{"inner":{"__queuety_runtime":{"max_attempts":1}}}`: {},
		`["__queuety_runtime",{"max_attempts":1}]`:           {},
	} {
		assert.Equal(t, want, policy.ReadReserved([]byte(payload)), payload)
	}
}

func TestSecondsFromPHPNeverOverflow(t *testing.T) {
	t.Parallel()
	assert.Zero(t, policy.Seconds(math.MinInt64))
	assert.Equal(t, 90*time.Second, policy.TimeoutSeconds(90))
	assert.Equal(t, policy.NoTimeout, policy.TimeoutSeconds(0))

	longest := policy.Seconds(math.MaxInt64)
	assert.Greater(t, longest, 10*policy.LongestWindow)
	assert.Positive(t, longest+longest)
	assert.Equal(t, longest, policy.ReadBackoff([]byte(`[1e300]`)).Delay(1, ""))
	assert.Equal(t, int64(longest/time.Second), policy.WholeSeconds(math.MaxInt64))
}

func TestWholeSecondsRoundsUp(t *testing.T) {
	t.Parallel()
	for d, want := range map[time.Duration]int64{-time.Hour: 0, 0: 0, 1: 1, time.Second: 1, time.Second + 1: 2} {
		assert.Equal(t, want, policy.WholeSeconds(d), d)
	}
}
