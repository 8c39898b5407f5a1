package monitoring_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestTwoWorkersOfASitePostEachTroubleOnce(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	var mu sync.Mutex
	var got []string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		m := struct{ Text, Kind, State string }{Kind: "ping"}
		_ = json.NewDecoder(r.Body).Decode(&m) // a ping has no body
		mu.Lock()
		defer mu.Unlock()
		t.Log(m.Text)
		got = append(got, strings.TrimSpace(m.Kind+" "+m.State))
	}))
	t.Cleanup(receiver.Close)
	server := rigtest.Server(t, rig.ServerOptions{})
	db, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	folder := t.TempDir()
	broken := filepath.Join(folder, "broken")
	env := harness.On(t, db, rigtest.Site(t, db, rig.SiteOptions{
		Plugin: rig.PluginActive, MustUse: []string{rigtest.Fixture("php/plain.php")},
	})).Within(t, "STATE_DIRECTORY="+folder, "QUEUETY_WORKER_ALERT_URL="+receiver.URL+"/secret", "QUEUETY_WORKER_PING_URL="+receiver.URL+"/secret")
	env.AddMustUse(fmt.Sprintf(`if (file_exists(%q) || getenv('QUEUETY_WORKER_ALERT_URL')) { throw new Error('a bad deploy'); }
		add_action('init', function () {
			class Typo implements Queuety\Handler { function handle(array $p): void {} function config(): array { return ['rate_limit' => [0, 60]]; } }
		});`, broken))
	awaitNth := func(n int, want string) {
		env.WaitFor(want, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return strings.Count(strings.Join(got, ","), want) >= n
		})
	}
	await := func(want string) { awaitNth(1, want) }

	harness.WriteFile(t, broken, "")
	for range 2 {
		assert.Equal(t, 1, env.Run("work").Code)
	}
	await("boot began")
	require.NoError(t, os.Remove(broken))
	workers := []*harness.Process{env.Work("--alert-after=5s"), env.Work("--alert-after=5s", "--queue=default,other")}
	await("boot over")
	await("ping")

	harness.WriteFile(t, broken, "")
	typo := env.Add("Typo", `{}`)
	awaitNth(2, "boot began")
	require.NoError(t, os.Remove(broken))
	awaitNth(2, "boot over")
	env.Add("go", `{"fail":"No order 36001"}`, harness.Columns{"max_attempts": 1})
	await("failures began")
	await("waiting began")
	env.Exec(`DELETE FROM wp_queuety_jobs WHERE id = ?`, typo)
	await("waiting over")

	require.NoError(t, server.Crash())
	await("database began")
	require.NoError(t, server.Restart(t.Context()))
	await("database over")

	env.WaitForStatus(env.Add("go", `{"until":"end"}`, harness.Columns{"queue": "other"}), "processing")
	workers[1].Signal(syscall.SIGTERM)
	next := fmt.Sprint(env.Add("go", `{}`, harness.Columns{"queue": "other", "available_at": "2999-01-01"}))
	env.WaitFor("the stop to show", func() bool { return strings.Contains(env.MustRun("inspect", next), "It is stopping") })
	env.Release("end")
	assert.NotContains(t, workers[1].Wait().Stderr+workers[0].Stop().Stderr, "secret")
	mu.Lock()
	defer mu.Unlock()
	for _, once := range []string{"database began", "database over", "failures began"} {
		assert.Equal(t, 1, strings.Count(strings.Join(got, ","), once), got)
	}
	assert.Equal(t, []string{"boot began", "boot over"}, slices.DeleteFunc(got, func(kind string) bool { return kind == "ping" })[:2])
}

func TestAReceiverThatNeverAnswersHoldsUpNoWork(t *testing.T) {
	t.Parallel()
	var posts atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client leave
		posts.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(receiver.Close)
	env := harness.GoOnly(t)
	env.Add("go", `{}`, harness.Columns{"queue": "forgotten", "available_at": "2020-01-01"})
	worker := env.Work("--alert-after=5s", "--alert-url="+receiver.URL)
	env.WaitFor("a post", func() bool { return posts.Load() > 0 })
	env.WaitForStatus(env.Add("go", `{}`), "completed")
	worker.Stop()
}
