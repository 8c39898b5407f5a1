package network_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestEachJobRunsInABootOfItsOwnSite(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{})
	subdomain, mapped := n.addSite("sub.example.test"), n.addSite("mapped.test")
	n.Exec("UPDATE wp_4_options SET option_value = 'https://mapped.test' WHERE option_name IN ('home', 'siteurl')")
	for site, tag := range map[int]string{1: "main", 2: "subfolder", subdomain: "subdomain", mapped: "mapped"} {
		n.add(site, 1, where, `{"tag":"`+tag+`"}`)
	}

	assert.Contains(t, n.MustRun("flush", "--network"), "Flushed 4 jobs.")

	want := map[string]place{
		"main":      {Site: 1, Host: "example.test/", Prefix: "wp_"},
		"subfolder": {Site: 2, Host: "example.test/second/", Prefix: "wp_2_"},
		"subdomain": {Site: 3, Host: "sub.example.test/", Prefix: "wp_3_"},
		"mapped":    {Site: 4, Host: "mapped.test/", Prefix: "wp_4_", HTTPS: true},
	}
	assert.Equal(t, want, n.places())

	config := filepath.Join(n.Site.Dir, "wp-config.php")
	code, err := os.ReadFile(config)
	require.NoError(t, err)
	harness.WriteFile(t, config, strings.Replace(string(code), "'SUBDOMAIN_INSTALL', false", "'SUBDOMAIN_INSTALL', true", 1))
	n.add(subdomain, 1, where, `{"tag":"on a network of subdomains"}`)
	n.MustRun("flush", "--network")
	assert.Equal(t, want["subdomain"], n.places()["on a network of subdomains"])
}

func TestTablesAreThoseThatEachSiteNames(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{
		Config: `if (str_starts_with($_SERVER['REQUEST_URI'], '/second')) { define('QUEUETY_TABLE_JOBS', 'tasks'); }`,
	})
	n.Exec("CREATE TABLE wp_2_tasks LIKE wp_2_queuety_jobs")
	n.add(2, 1, where, `{"tag":"left behind"}`)
	n.Exec(`INSERT INTO wp_2_tasks (handler, payload, available_at) VALUES (?, '{"tag":"renamed"}', UTC_TIMESTAMP())`, where)

	n.MustRun("flush", "--network")

	assert.Equal(t, []string{"renamed"}, n.Tags())
}

func TestSitesInTroubleAreReportedAndHarmNoOther(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{})
	n.create("bare.test")
	twin := n.addSite("twin.test")
	n.Exec("UPDATE wp_blogs SET domain = 'example.test' WHERE blog_id = ?", twin)
	n.Release("break-2")
	n.add(1, 1, act, `{}`)
	n.add(2, 1, act, `{}`)

	flush := n.Run("flush", "--network")

	assert.Equal(t, []int{1, 1, 1}, []int{flush.Code, n.count(1, "completed"), n.count(2, "pending")})
	assert.Regexp(t, `site=example.test/second .*This site is broken`, flush.Stderr)
	assert.Regexp(t, `site=bare.test .*wp_3_queuety_jobs does not exist`, flush.Stderr)
	assert.Contains(t, flush.Stderr, "leads to another site than number 4")
	assert.Contains(t, flush.Stderr, "flushed 1 jobs, but 3 sites could not be served")

	doctor := n.Run("doctor", "--network")
	assert.Equal(t, 1, doctor.Code)
	assert.Regexp(t, `example.test/second: the site does not boot\nbroken +boot .*This site is broken`, doctor.Stdout)
	assert.Regexp(t, `bare.test: the site has no Queuety, so a worker needs --cron`, doctor.Stdout, "its events and actions need no Queuety")
}

func TestSitesThatComeAndGoAreNoticed(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{})
	doomed := n.addSite("doomed.test")
	n.Release("break-1")
	n.add(1, 1, act, `{}`)
	n.add(doomed, 1, act, `{"until":"never"}`)
	worker := n.Work("--network", "--workers=1")
	n.WaitForMarks(1)
	waitForLog(n, worker, "This site is broken")

	// Its job has the only slot, and can never be recorded.
	n.Exec("DROP TABLE wp_3_queuety_jobs")
	n.Eval(`wp_delete_site(3); update_blog_status(2, 'archived', '1');`)
	require.NoError(t, os.Remove(filepath.Join(n.Dir, "break-1")))
	created := n.addSite("new.test")
	n.add(created, 1, act, `{}`)
	n.waitForCompleted(created, 1)
	n.waitForCompleted(1, 1)

	waitForLog(n, worker, `no longer served" site=example.test/second`)
	n.add(2, 1, act, `{}`)
	n.waitUntilLetGo(created)
	n.add(created, 1, act, `{}`)
	n.waitForCompleted(created, 2)
	worker.Stop()
	assert.Equal(t, 1, n.count(2, "pending"))
}

func TestSitesThatHangInTheirBootHoldUpNoOther(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{})
	sound := n.addSite("sound.test")
	n.AddMustUse(`while (get_current_blog_id() < 3 && getenv('TEST_DIR') && !file_exists(getenv('TEST_DIR') . '/go')) { usleep(50000); }`)
	n.add(2, 1, act, `{}`)
	n.add(sound, 1, act, `{}`)
	worker := n.Work("--network")

	n.waitForCompleted(sound, 1)
	waitForLog(n, worker, `the other sites go on" site=example.test/second`)

	assert.NotContains(t, worker.Stderr(), "level=ERROR", "no boot has timed out")
	n.Release("go")
	n.waitForCompleted(2, 1)
}

func TestPluginThatIsSwitchedOnOrOffIsNoticed(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{Plugin: rig.PluginActive})
	n.Eval(`update_blog_option(2, 'active_plugins', []);`)
	n.add(2, 1, `Network\Job`, `{"tag":"second"}`)
	worker := n.Work("--network")
	waitForLog(n, worker, `no jobs to run" site=example.test/second`)

	n.Eval(`update_blog_option(2, 'active_plugins', ['queuety/queuety.php']); update_option('active_plugins', []);`)
	n.add(1, 1, `Network\Job`, `{"tag":"main"}`)

	n.waitForCompleted(2, 1)
	waitForLog(n, worker, `no jobs to run" site=example.test`+"\n")
	worker.Stop()
	assert.Equal(t, []any{"pending", 0}, []any{n.Job(1).Status, n.Job(1).Attempts})
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	single := harness.WithSite(t, rig.SiteOptions{})
	for line, want := range map[string]string{
		"work --network":                    "not a multisite network",
		"work --network --once":             "--once runs one job of one site",
		"status --network --table-prefix=x": "each site names its own tables",
	} {
		assert.Contains(t, single.Run(strings.Fields(line)...).Stderr, want)
	}
	assert.Contains(t, single.WithoutPHP().Run("flush", "--network").Stderr, "add --path")
	assert.Equal(t, 1, strings.Count(single.Run("status", "--url=a.test", "--url", "example.test").Stderr, "only the last counts"))
}
