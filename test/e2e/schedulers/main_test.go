// Package schedulers_test checks --cron and --action-scheduler.
package schedulers_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// newSite has testdata/php/schedulers.php, and none of WordPress's own events.
func newSite(t *testing.T, opts rig.SiteOptions) *harness.Env {
	t.Helper()
	opts.MustUse = []string{rigtest.Fixture("php/schedulers.php")}
	env := harness.WithSite(t, opts)
	env.Eval(`_set_cron_array(array_combine(array_map(fn ($at) => $at + 9999, array_keys(_get_cron_array())), _get_cron_array()));`)
	return env
}

func waitForTag(env *harness.Env, tag string) {
	env.T.Helper()
	env.WaitFor(tag, func() bool { return slices.Contains(env.Tags(), tag) })
}

func TestFlagsThatDoNotFit(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	assert.Contains(t, env.Run("flush", "--cron").Stderr, "add --path")
	assert.Contains(t, env.Run("work", "--action-scheduler", "--once", "--path="+env.Dir).Stderr, "use flush")
}
