package limits

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func heldSeconds(env *harness.Env, meter string) int {
	env.T.Helper()
	return env.Int(`SELECT IFNULL(MAX(TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), held_until)), -1)
		FROM wp_queuety_worker_quota_keys WHERE meter = ?`, meter)
}

func TestAnAPIThatSaysStopHoldsTheKeyWhileThePHPJobRuns(t *testing.T) {
	t.Parallel()
	apiClock := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", apiClock.Format(http.TimeFormat))
		if header := r.FormValue("header"); header != "" {
			w.Header().Set("Retry-After", header)
		}
		status, _ := strconv.Atoi(r.FormValue("status"))
		w.WriteHeader(status)
	}))
	defer api.Close()
	env := onSite(t, rigtest.Database(t), rig.SiteOptions{})
	env.AddMustUse(`class Free {
		function config() { return []; }
		function handle($job) {
			$job['status'] ? wp_remote_post('` + api.URL + `', ['body' => $job]) : do_action('queuety_worker_retry_after', $job['header']);
			while (!file_exists(getenv('TEST_DIR') . '/end')) { usleep(20000); clearstatcache(); }
			$job['key'] === 'exits' ? exit : throw new Exception('refused');
		}
	}
	class Asks extends Free {}
	class Counted extends Free { function config() { return ['quota' => 'api 100/1m --per=key']; } }`)

	cases := []struct {
		handler, key string
		status       int
		header       string
		meter        string
		seconds      int
	}{
		{"Free", "", 429, "600", "!handler:free", -1},
		{"Counted", "down", 503, "", "api:down", -1},
		{"Counted", "broken", 500, "600", "api:broken", -1},
		{"Counted", "seconds", 429, "600", "api:seconds", 600},
		{"Counted", "date", 503, apiClock.Add(time.Hour).Format(http.TimeFormat), "api:date", 3600},
		{"Counted", "absurd", 429, "99999999999999999999", "api:absurd", 86400},
		{"Counted", "exits", 0, "900", "api:exits", 900},
		{"Asks", "", 0, "700", "!handler:asks", 700},
		{"Counted", "silent", 429, "", "api:silent", 5},
	}
	for _, c := range cases {
		payload, _ := json.Marshal(map[string]any{"key": c.key, "status": c.status, "header": c.header})
		env.Add(c.handler, string(payload), harness.Columns{"max_attempts": 1})
	}
	worker := env.Work(fmt.Sprint("--workers=", len(cases)))
	env.WaitFor("the holds", func() bool { return env.Int("SELECT COUNT(held_until) FROM wp_queuety_worker_quota_keys") == 6 })
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_quota_keys WHERE meter = 'api:silent' AND backoff = 5"))
	env.MustRun("quota", "hold", "api", "1h", "--key=silent")
	env.Release("end")
	env.WaitFor("the jobs to end", func() bool { return env.Count("processing") == 0 && env.Count("buried") == 3 })
	worker.Stop()

	for i, c := range cases[:len(cases)-1] {
		assert.InDelta(t, c.seconds, heldSeconds(env, c.meter), 120, c)
		assert.Equal(t, c.seconds < 0, env.Job(int64(i+1)).Attempts == 1, c)
	}
}

func TestQuotaInTheConfigOfHandlersAndJobClasses(t *testing.T) {
	t.Parallel()
	env := withPlugin(t)
	env.AddMustUse(`add_action('plugins_loaded', function () {
		class Classic implements Queuety\Handler {
			function handle(array $payload): void {}
			function config(): array { return ['quota' => ['api 2/1h --per=shop', 'all 9/1h']]; }
		}
		class Unrelated implements Queuety\Contracts\Job {
			function __construct(public int $shop) {}
			function handle(): void {}
		}
		class Declares extends Unrelated { function config(): array { return ['quota' => 'api 2/1h --per=shop']; } }
		class Mistyped extends Unrelated { static function config(): array { return ['quota' => 'api 2 1h']; } }
		class NeedsItsFields extends Unrelated { function config(): array { return ['quota' => "api $this->shop/1h"]; } }
	}, 99);`)
	env.Add("Classic", `{"shop":"7"}`)
	env.AddMany(2, "Declares", `{"shop":7}`)
	for _, handler := range []string{"Unrelated", "Mistyped", "NeedsItsFields"} {
		env.Add(handler, `{"shop":7}`)
	}

	output := env.MustRun("flush")

	assert.Contains(t, output, "Flushed 3 jobs")
	assert.Contains(t, output, `1 job of Declares waits for the quota api, key "7", at 2/1h`)
	assert.Contains(t, output, `1 job of Mistyped waits for a quota to be mended: quota api: "2" is not a MAX/WINDOW`)
	assert.Regexp(t, "NeedsItsFields waits .* must not be accessed before initialization", output)
}
