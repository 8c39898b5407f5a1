package hooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

func TestEachSettingComesFromTheClosestRuleThatHasIt(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Event)
	m.rule("*", admission.HookRule{Attempts: 2, Timeout: time.Minute, Concurrent: 9})
	m.rule("feed_*", admission.HookRule{Attempts: 3, Paused: true, Concurrent: 8})
	m.rule("feed_a", admission.HookRule{Attempts: 4})
	m.rule("FEED_A", admission.HookRule{Attempts: 5})
	m.rule("gone", admission.HookRule{Paused: true})
	m.rule("gone", admission.HookRule{})

	rules, err := admission.ReadHookRules(t.Context(), m.db)

	require.NoError(t, err)
	assert.Len(t, rules, 4)
	assert.Equal(t, admission.HookRule{Pattern: "feed_*", Paused: true, Attempts: 4, Concurrent: 8, Timeout: time.Minute}, rules.For("feed_a"))
	assert.Equal(t, admission.HookRule{Attempts: 2, Concurrent: 9, Timeout: time.Minute}, rules.For("feed"))
}
