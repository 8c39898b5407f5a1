package parity_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// variants go further into a topic whose main scenario is in the quick tier.
var variants = []string{
	"attempts-odd", "budget-group", "chain-catch", "middleware-locks", "middleware-throttle", "rate-limit-order", "rate-limit-payload",
	"schedules-overlap", "workflow-deadline", "workflow-for-each", "workflow-status", "workflow-waits",
}

// TestSame runs each file in testdata/parity/same. The start of a file's name may ask for upkeep before the drain.
func TestSame(t *testing.T) {
	t.Parallel()
	pool := newSites(t, 2, "")
	files, err := filepath.Glob(rigtest.Fixture("parity/same/*.php"))
	require.NoError(t, err)
	require.NotEmpty(t, files)

	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".php")
		t.Run(name, func(t *testing.T) {
			if slices.Contains(variants, name) {
				rigtest.Slow(t)
			}
			t.Parallel()
			topic, _, _ := strings.Cut(name, "-")
			first := map[string]upkeep{"stale": recovery, "schedules": schedules}[topic]
			pool.seed(t, `require '`+file+`';`).compare(first, func(*scene) {})
		})
	}
}

func TestSameUnderOtherConstants(t *testing.T) {
	t.Parallel()
	s := newSites(t, 1, `define('QUEUETY_RETRY_BACKOFF', 'linear'); define('QUEUETY_STALE_TIMEOUT', 100);`).seed(t, `
		sql('UPDATE {jobs} SET attempts = 2 WHERE id = ' . raw('scn_plain', ['fail' => ALWAYS], 9));
		held(raw('scn_plain', attempts: 9), 4, 150);
		held(raw('scn_plain', attempts: 9), 1, 0);`)
	s.compare(recovery, func(*scene) {})
}

func TestSameWebhookRequests(t *testing.T) {
	t.Parallel()
	s := newSites(t, 1, "").seed(t, `Task::dispatch('ok'); TwoTries::dispatch('bad', ALWAYS);`)
	s.compare(noUpkeep, func(s *scene) {
		s.hook("job.completed", strings.Replace(s.sink.URL, "//", "//us%40er:p%3Ass@", 1)+"/guarded?key=a%2Fb")
		s.hook("job.failed", s.sink.URL+"/moved")
		s.hook("job.buried", s.sink.URL+"/broken")
		s.hook("JOB.BURIED", s.sink.URL+"/other-case")
		s.hook("job.unheard_of", s.sink.URL+"/never")
	})
}

// compare drains the seeded rows under each worker, calling prepare before each drain.
func (s *scene) compare(first upkeep, prepare func(*scene)) {
	before := s.dump()
	prepare(s)
	s.drainByPlugin(first)
	theirs := s.dump()
	require.NotEqual(s.T, before, theirs, "the scenario gives the plugin's worker nothing to do")

	s.rewind()
	prepare(s)
	s.drainByUs(first)
	assert.Equal(s.T, theirs, s.dump())
}
