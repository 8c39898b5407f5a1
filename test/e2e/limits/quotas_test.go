package limits

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		for line := range strings.Lines(r.FormValue("header")) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
			w.Header().Add(name, value)
		}
		status, _ := strconv.Atoi(r.FormValue("status"))
		w.WriteHeader(status)
	}))
	defer api.Close()
	// Nothing can listen on the port of a connection's near end.
	gone, err := new(net.Dialer).DialContext(t.Context(), "tcp", api.Listener.Addr().String())
	require.NoError(t, err)
	defer gone.Close()
	env := onSite(t, rigtest.Database(t), rig.SiteOptions{})
	env.AddMustUse(`class Free {
		function config() { return []; }
		function handle($job) {
			$url = $job['key'] === 'unreachable' ? 'http://` + gone.LocalAddr().String() + `' : '` + api.URL + `';
			$job['status'] ? wp_remote_post($url, ['body' => $job]) : do_action('queuety_worker_retry_after', $job['header']);
			while (!file_exists(getenv('TEST_DIR') . '/end')) { usleep(20000); clearstatcache(); }
			$job['key'] === 'exits' ? exit : throw new Exception('refused');
		}
	}
	class Asks extends Free {}
	class Ignores extends Free { function config() { return ['ignore_outages' => true]; } }
	class Counted extends Free { function config() { return ['quota' => 'api 100/1m --per=key']; } }`)

	const none, buried = -1, true
	cases := []struct {
		handler, key string
		status       int
		header       string
		meter        string
		seconds      int
		isBuried     bool
	}{
		{"Free", "", 429, "Retry-After: 600", "!handler:free", none, false},
		{"Free", "unreachable", 200, "", "!handler:free", none, false},
		{"Ignores", "", 503, "", "!handler:ignores", none, buried},
		{"Counted", "down", 503, "", "api:down", none, false},
		{"Counted", "broken", 500, "Retry-After: 600", "api:broken", none, buried},
		{"Counted", "forbidden", 403, "", "api:forbidden", none, buried},
		{"Counted", "twice", 429, "Retry-After: 6\nRetry-After: 600", "api:twice", 600, false},
		{"Counted", "date", 503, "Retry-After: " + apiClock.Add(time.Hour).Format(http.TimeFormat), "api:date", 3600, false},
		{"Counted", "github", 403, fmt.Sprint("X-RateLimit-Remaining: 0\nX-RateLimit-Reset: ", apiClock.AddDate(1, 0, 0).Unix()), "api:github", 86400, false},
		{"Counted", "draft", 429, `RateLimit: "day";r=0;t=800`, "api:draft", 800, false},
		{"Counted", "millis", 429, "retry-after-ms: 500000", "api:millis", 500, false},
		{"Counted", "exits", 0, "900", "api:exits", 900, false},
		{"Asks", "", 0, "700", "!handler:asks", 700, false},
		{"Counted", "silent", 429, "", "api:silent", 5, false},
	}
	for _, c := range cases {
		payload, _ := json.Marshal(map[string]any{"key": c.key, "status": c.status, "header": c.header})
		env.Add(c.handler, string(payload), harness.Columns{"max_attempts": 1})
	}
	worker := env.Work(fmt.Sprint("--workers=", len(cases)))
	env.WaitFor("the holds", func() bool { return env.Int("SELECT COUNT(held_until) FROM wp_queuety_worker_quota_keys") == 8 })
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_quota_keys WHERE meter = 'api:silent' AND backoff = 5"))
	env.MustRun("quota", "hold", "api", "1h", "--key=silent")
	env.Release("end")
	env.WaitFor("the jobs to end", func() bool {
		return env.Int("SELECT COUNT(DISTINCT job_id) FROM wp_queuety_logs WHERE event IN ('retried', 'buried')") == len(cases)
	})
	worker.Stop()

	for i, c := range cases[:len(cases)-1] {
		assert.InDelta(t, c.seconds, heldSeconds(env, c.meter), 120, c)
		assert.Equal(t, c.isBuried, env.Job(int64(i+1)).Attempts == 1, c)
	}
	assert.WithinDuration(t, time.Now().Add(600*time.Second), env.Job(1).AvailableAt, 2*time.Minute)
	assert.Contains(t, env.MustRun("inspect", "9"), `The key "github" of the quota api is held, because 127.0.0.1 answered 403.`)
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

func TestWorkflowStepsTakeTheirKeyAndUnitsFromTheState(t *testing.T) {
	t.Parallel()
	env := withPlugin(t)
	env.AddMustUse(`add_action('plugins_loaded', function () {
		class Plans implements Queuety\Step {
			function handle(array $state): array { return ['to' => range(1, $state['n'])]; }
			function config(): array { return []; }
		}
		class Sends extends Plans {
			function handle(array $state): array { return []; }
			function config(): array { return ['quota' => 'api 5/1h --per=shop.id --units=to']; }
		}
		class Branch implements Queuety\Contracts\ForEachHandler {
			function handle_item(array $state, mixed $item, int $index): array { return []; }
			function config(): array { return ['quota' => 'api 5/1h --per=shop.id --units=to']; }
		}
	}, 99);`)
	env.Eval(`use Queuety\Queuety;
		foreach ([['a', 3, 0], ['a', 3, 0], ['b', 3, 20000], ['c', 6, 0]] as [$shop, $n, $padding]) {
			Queuety::workflow('mail')->then(Plans::class)->then(Sends::class)
				->dispatch(['shop' => ['id' => $shop], 'n' => $n, 'padding' => str_repeat('p', $padding)]);
		}
		Queuety::workflow('each')->for_each('items', Branch::class)
			->dispatch(['shop' => ['id' => 'd'], 'items' => [['to' => 2], 'bare', ['shop' => ['id' => 'e']]]]);`)

	assert.Contains(t, env.MustRun("flush"), `1 job of Sends waits for the quota api, key "a", at 5/1h`)

	assert.Equal(t, []string{"api:a=3", "api:b=3", "api:d=3", "api:e=1"},
		env.Column("SELECT CONCAT(meter, '=', spent) FROM wp_queuety_worker_quota_keys WHERE spent > 0 ORDER BY meter"))
	assert.ElementsMatch(t, []string{"completed", "running", "completed", "failed", "completed"}, env.Column("SELECT status FROM wp_queuety_workflows"))
	waiting := env.Column("SELECT id FROM wp_queuety_jobs WHERE status = 'pending'")[0]
	assert.Contains(t, env.MustRun("inspect", waiting), "3 of 5/1h are used, and the job takes 3")
}
