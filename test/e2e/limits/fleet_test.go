package limits

import (
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// worstWindow returns the most starts with a tag that any window of that many seconds holds, by the handlers' own clock.
func worstWindow(env *harness.Env, tag string, seconds float64) (worst int) {
	var starts []float64
	for _, mark := range env.Trace() {
		if mark.Tag == tag {
			starts = append(starts, mark.At)
		}
	}
	slices.Sort(starts)
	for first, at := range starts {
		end, _ := slices.BinarySearch(starts, at+seconds)
		worst = max(worst, end-first)
	}
	return worst
}

// Workers' clocks can be set apart here only by their zones. A clock that is wrong cannot matter either:
// the database works out each age, and a worker measures only spans of time, on its monotonic clock.
func TestFleetIsNeverOver(t *testing.T) {
	t.Parallel()
	server := rigtest.Server(t, rig.ServerOptions{Args: []string{"--default-time-zone=-07:00"}})
	db, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	env := with(onSite(t, db, rig.SiteOptions{}), "GO_LIMIT=8 1s", "CONFIG_LIMIT=[8,1]")
	handlers := []string{"limited", configured}

	doomed := env.Work("--queue=doomed")
	east := with(env, "TZ=Pacific/Kiritimati").Work()
	with(env, "TZ=Pacific/Pago_Pago").Work()
	with(env.WithoutPHP(), "GO_LIMIT=8 1s").Work("--workers=16")
	for _, handler := range handlers {
		env.Add(handler, `{"until":"never"}`, harness.Columns{"queue": "doomed"})
	}
	env.WaitForMarks(2)
	for range 6 {
		for _, handler := range handlers {
			payload, failing := tagged(handler), harness.Columns{"max_attempts": 1}
			env.AddMany(7, handler, payload)
			env.Add(handler, payload[:len(payload)-1]+`,"sleep_ms":300}`)
			env.AddMany(2, handler, `{"fail":"no"}`, failing)
		}
	}

	waitForCompleted(env, configured, 10)
	doomed.Signal(syscall.SIGKILL)
	east.Stop()
	env.Work()
	for _, handler := range handlers {
		waitForCompleted(env, handler, 48)
		assert.LessOrEqual(t, worstWindow(env, handler, 1), 8, handler)
		assert.Equal(t, 48, worstWindow(env, handler, 3600), "each job of %s runs once", handler)
	}
}

func TestFleetUsesEveryPlaceAndNoMore(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=150 1h")
	fleet := []*harness.Process{env.Work(), env.Work("--workers=16"), env.Work("--workers=1")}
	env.AddMany(400, "limited", "{}")
	waitForCompleted(env, "limited", 150)
	letWorkersLook(env)
	for _, worker := range fleet {
		worker.Stop()
	}
	assert.Equal(t, 150, flushed(env, "limited"), "after a restart too")
}

func TestKilledWorkersJobsKeepTheirPlacesUntilRecovered(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=3 1h")
	env.AddMany(2, "limited", `{"until":"killed"}`)
	worker := env.Work()
	env.WaitForMarks(2)
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	env.Release("killed")

	env.AddMany(5, "limited", "{}")
	assert.Equal(t, 1, flushed(env, "limited"))

	env.Exec("UPDATE wp_queuety_jobs SET reserved_at = NOW() - INTERVAL 1 DAY WHERE status = 'processing'")
	env.MustRun("recover")
	assert.Equal(t, 3, flushed(env, "limited"))
}

// tryGate opens a claim as a worker would, tries for the fleet's lock and keeps it to the end of the test.
func tryGate(env *harness.Env) bool {
	t := env.T
	t.Helper()
	store, err := queue.NewStore(t.Context(), env.Database(), nil)
	require.NoError(t, err)
	claim, err := store.DB.Begin(t.Context())
	require.NoError(t, err)
	t.Cleanup(claim.End)
	inside, err := admission.TryGate(t.Context(), claim)
	require.NoError(t, err)
	return inside
}

func TestBusyGateHoldsUpNoUnlimitedJob(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=100 1h")
	env.Work() // first, since the server ends a silent claim sooner than the program may be built
	require.True(t, tryGate(env))
	env.AddMany(20, "limited", "{}")
	letWorkersLook(env)
	assert.Equal(t, 20, jobsOf(env, "limited", "pending"))
}
