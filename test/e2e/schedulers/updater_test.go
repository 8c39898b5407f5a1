package schedulers_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

// The updater checks its work with a request to the site, and only a web request can clear the web's OPcache
// beforehand. So the worker leaves it to one.

const updaterOnTheWeb = "updater under cgi-fcgi"

// withUpdaterDue gives a site on which an event of the hook is due, between three other events and three more.
func withUpdaterDue(t *testing.T, hook, config string) *harness.Env {
	t.Helper()
	env := newSite(t, rig.SiteOptions{Config: config})
	addFixture(env, "updater.php")
	env.Eval(`foreach ([1, 2, 3, 5, 6, 7] as $n) wp_schedule_single_event(time() - 60 + $n, $n % 2 ? 'act' : 'other', ["event $n"]);
		wp_schedule_single_event(time() - 56, '` + hook + `');`)
	return env
}

// serveCron has the filter cron_request send requests for the site's wp-cron.php to a handler on loopback.
// Its stop waits for those that are being served, and returns the number of all.
func serveCron(env *harness.Env, handler http.HandlerFunc) (stop func() int) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		assert.Regexp(env.T, `^/wp-cron\.php\?doing_wp_cron=[0-9]`, r.RequestURI)
		handler(w, r)
	}))
	env.T.Cleanup(server.Close)
	env.AddMustUse(fmt.Sprintf(`add_filter('cron_request', fn ($request) => ['url' => str_replace(site_url(), '%s', $request['url'])] + $request);`, server.URL))
	return func() int {
		server.Close()
		return int(requests.Load())
	}
}

func refuse(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusForbidden)
}

func assertOthersRanOnceAndNothingIsLeft(env *harness.Env) {
	env.T.Helper()
	assert.ElementsMatch(env.T, []string{"event 1", "event 2", "event 3", "event 5", "event 6", "event 7"}, tagsLike(env, "event"))
	assert.Equal(env.T, "[false,[]]", env.Eval(`echo json_encode([wp_next_scheduled('wp_maybe_auto_update'), wp_get_ready_cron_jobs()]);`))
}

func TestUpdaterRunsOnceInAWebRequest(t *testing.T) {
	t.Parallel()
	for _, hook := range []string{"wp_version_check", "wp_maybe_auto_update"} {
		t.Run(hook, func(t *testing.T) {
			t.Parallel()
			underBoth(t, func(t *testing.T, run runDue) {
				env := withUpdaterDue(t, hook, "")
				stop := serveCron(env, func(_ http.ResponseWriter, r *http.Request) {
					// Not the request's context: WordPress hangs up without waiting, and wp-cron.php goes on.
					assert.NoError(t, env.Site.RequestCron(t.Context(), "http://"+rig.SiteHost+r.RequestURI, "TEST_DIR="+env.Dir))
				})
				log := run(env)
				assert.LessOrEqual(t, stop(), 1, "requests")
				assert.NotContains(t, log, "failed")
				assert.Equal(t, []string{updaterOnTheWeb}, tagsLike(env, "updater"))
				assertOthersRanOnceAndNothingIsLeft(env)
			})
		})
	}
}

func TestUpdaterThatNoWebRequestTakesIsAFailure(t *testing.T) {
	t.Parallel()
	env := withUpdaterDue(t, "wp_version_check", "")
	stop := serveCron(env, refuse)
	log := flushLog(env)
	assert.Equal(t, 1, stop(), "requests")
	assert.Regexp(t, `failed.*wp-cron\.php`, log)
	assert.Empty(t, tagsLike(env, "updater"))
	assertOthersRanOnceAndNothingIsLeft(env)
}

func TestDisabledUpdaterNeedsNoWebRequest(t *testing.T) {
	t.Parallel()
	env := withUpdaterDue(t, "wp_version_check", `define('AUTOMATIC_UPDATER_DISABLED', true);`)
	stop := serveCron(env, refuse)
	log := flushLog(env)
	assert.Zero(t, stop(), "requests")
	assert.NotContains(t, log, "failed")
	assert.Empty(t, tagsLike(env, "updater"))
	assert.Equal(t, "1", env.Eval(`echo isset(get_site_transient('update_core')->updates);`), "the check for a new version")
	assertOthersRanOnceAndNothingIsLeft(env)
}
