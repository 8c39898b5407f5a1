package network_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestGoHandlersAndBurialsKeepToTheirSite(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{})
	n.Program = "github.com/queuety-worker/queuety-worker/test/e2e/fleet/fleetworker"
	n.AddMustUse(`add_action('queuety_worker_job_buried', fn ($job) => Plain\mark("buried {$job['id']} on " . get_current_blog_id()));`)
	n.Exec("UPDATE wp_options SET option_value = 'One' WHERE option_name = 'blogname'")
	n.Exec("UPDATE wp_2_options SET option_value = 'Two' WHERE option_name = 'blogname'")
	n.add(1, 1, "go_transaction", `{}`)
	n.add(2, 1, "go_transaction", `{}`)
	worker := n.Work("--network")
	n.waitForCompleted(1, 2)
	n.waitForCompleted(2, 2)

	n.waitUntilLetGo(2)
	n.WithoutPHP().MustRun("bury", "--table-prefix=wp_2_", "2")
	n.WaitForMarks(5)
	assert.ElementsMatch(t, []string{"wp_One", "wp_2_Two", "", "", "buried 2 on 2"}, n.Tags())
	worker.Stop()
}
