package schedulers_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func waitForEventOutcomes(env *harness.Env, hook string, want ...string) {
	env.T.Helper()
	env.WaitFor("the runs of "+hook, func() bool { return slices.Equal(eventOutcomes(env, hook), want) })
}

// The cases share a site and a worker, each with hooks of its own.
func TestEventsObeyRules(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer api.Close()
	site := newSite(t, rig.SiteOptions{})
	site.AddMustUse(`
		add_action('wide', fn ($tag) => Plain\act(['tag' => $tag, 'until' => 'wide']));
		add_action('flaky', function ($object, $list) {
			Plain\mark('flaky ' . $object::class . json_encode([$object->format('Y'), $list]));
			echo 'Syncing';
			file_exists(getenv('TEST_DIR') . '/mended') || throw new DomainException('No luck');
		}, 10, 2);
		add_action('api_call', function ($tag) {
			wp_remote_retrieve_response_code(wp_remote_get('` + api.URL + `')) === 200 ? Plain\mark($tag) : throw new DomainException('Refused');
		});`)
	setEventRule(site, "oth*", admission.HookRule{Paused: true})
	setEventRule(site, "wide", admission.HookRule{Concurrent: 3})
	setEventRule(site, "flaky", admission.HookRule{Attempts: 2, Backoff: 100 * time.Millisecond})
	setEventRule(site, "hangs", admission.HookRule{Attempts: 2, Backoff: time.Hour, Timeout: 3 * time.Second})
	require.NoError(t, admission.SaveQuotaRule(t.Context(), site.Database(), admission.QuotaRule{
		Source: rows.FromOperator, Name: "api", Hooks: []string{"api_*"},
		Quotas: []policy.Quota{{Name: "api", Windows: []policy.Window{{Max: 3, Length: time.Hour}}}},
	}))
	site.Eval(`$now = time();
		wp_schedule_single_event($now - 9, 'other', ['paused']);
		foreach (range(1, 4) as $n) wp_schedule_single_event($now, 'wide', ["wide $n"]);
		foreach (range(1, 3) as $n) wp_schedule_single_event($now, 'api_call', ["call $n"]);
		wp_schedule_single_event($now, 'flaky', [new DateTime('2001-02-03'), ['é' => 1.5]]);
		wp_schedule_single_event($now, 'hangs');`)
	worker := site.Work("--cron", "--workers=8")

	t.Run("attempts, and a retry by hand", func(t *testing.T) {
		env := site.Within(t)
		waitForEventOutcomes(env, "flaky", "failed", "failed")
		db := env.Database()
		runs, err := history.Read(t.Context(), db, "WHERE hook = 'flaky' AND attempt = 2")
		require.NoError(t, err)
		assert.Equal(t, []string{"No luck", "Syncing"}, []string{runs[0].Failure.Message, runs[0].Printed})
		env.Release("mended")
		require.NoError(t, db.Transact(t.Context(), func(tx *database.Tx) error {
			return history.Write(t.Context(), tx, []history.Run{*runs[0].Retry(time.Now())})
		}))
		waitForEventOutcomes(env, "flaky", "failed", "failed", "succeeded")
		assert.Equal(t, slices.Repeat([]string{`flaky DateTime["2001",{"\u00e9":1.5}]`}, 3), tagsLike(env, "flaky"))
	})
	t.Run("a quota with a 429", func(t *testing.T) {
		env := site.Within(t)
		waitForEventOutcomes(env, "api_call", "failed", "waiting")
		require.EqualValues(t, 1, calls.Load())
		_, err := admission.Release(t.Context(), env.Database(), "", "~")
		require.NoError(t, err)
		waitForEventOutcomes(env, "api_call", "failed", "succeeded", "succeeded")
		assert.Equal(t, numberedTags("call", 2), tagsLike(env, "call"))
	})
	t.Run("concurrent", func(t *testing.T) {
		env := site.Within(t)
		waitForEventOutcomes(env, "wide", "running", "running", "running")
		env.Release("wide")
		waitForEventOutcomes(env, "wide", slices.Repeat([]string{"succeeded"}, 4)...)
		assert.ElementsMatch(t, numberedTags("wide", 4), tagsLike(env, "wide"))
	})
	t.Run("pause", func(t *testing.T) {
		env := site.Within(t)
		require.Empty(t, tagsLike(env, "paused"))
		require.NotEmpty(t, env.Eval(`echo wp_next_scheduled('other', ['paused']);`))
		setEventRule(env, "oth*", admission.HookRule{})
		waitForTag(env, "paused")
	})
	t.Run("timeout and backoff", func(t *testing.T) {
		env := site.Within(t)
		waitForEventOutcomes(env, "hangs", "failed", "waiting")
		assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE due_at > UTC_TIMESTAMP() + INTERVAL 50 MINUTE"))
	})
	worker.Stop()
	assert.NotEmpty(t, site.Eval(`echo wp_next_scheduled('api_call', ['call 3']);`), "the quota is used up")
}
