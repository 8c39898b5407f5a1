package network_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// withLongEvent has no Queuety on its third site, and there an event that runs until the test lets it go.
func withLongEvent(t *testing.T) (n network, bare string) {
	t.Helper()
	n = newNetwork(t, rig.SiteOptions{Config: `$wp_filter['pre_schedule_event'][10][] = [
		'function' => fn ($pre, $event) => $event->hook === 'long' ? $pre : false, 'accepted_args' => 2];`})
	site := n.create("bare.test")
	n.AddMustUse(`add_action('long', function () {
		Network\mark('long');
		while (!file_exists(getenv('TEST_DIR') . '/go')) { usleep(20000); }
	});`)
	n.Eval(fmt.Sprintf(`foreach (get_sites(['fields' => 'ids']) as $id) { switch_to_blog($id); _set_cron_array([]); }
		switch_to_blog(%d); wp_schedule_single_event(time() - 1, 'long');`, site))
	return n, prefix(site) + "queuety_worker_"
}

func TestJobStartsBesideALongEventOfASiteWithoutQueuetyWhoseRetryWakesIt(t *testing.T) {
	n, bare := withLongEvent(t)
	worker := n.Work("--network", "--cron", "--workers=1")
	n.WaitForMarks(1)

	n.add(2, 1, where, `{"tag":"job"}`)
	n.waitForCompleted(2, 1)
	n.waitUntilLetGo(2)

	assert.Equal(t, []string{"running"}, n.Column("SELECT outcome FROM "+bare+"runs"))
	n.Release("go")
	n.waitUntilLetGo(3)
	assert.Equal(t, []string{"succeeded"}, n.Column("SELECT outcome FROM "+bare+"runs"))

	n.Exec("UPDATE " + bare + "runs SET outcome = 'waiting', claim = 0")
	n.WaitForMarks(3)
	worker.Stop()
	assert.Equal(t, []string{"long", "job", "long"}, n.Tags())
	assert.NotContains(t, worker.Stderr(), "level=ERROR")
}

func TestEventOfAKilledWorkerIsSettledOnAnIdleSite(t *testing.T) {
	rigtest.Slow(t)
	n, bare := withLongEvent(t)
	worker := n.Work("--network", "--cron")
	n.WaitForMarks(1)
	n.WaitFor("the run to be on record", func() bool { return n.Int("SELECT COUNT(*) FROM "+bare+"runs") == 1 })
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	n.Release("go")
	n.Exec("UPDATE " + bare + "workers SET beat_at = beat_at - INTERVAL 1 MINUTE")

	n.Work("--network", "--cron")

	n.WaitFor("the claim to end", func() bool { return n.Int("SELECT COUNT(*) FROM "+bare+"hook_claims") == 0 })
	assert.Equal(t, []string{"lost"}, n.Column("SELECT outcome FROM "+bare+"runs"))
}
