package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

const phpRelease = `Faults\Release`

func writeFile(t *testing.T, dir, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func beginMaintenance(env *harness.Env, since time.Time) (end func()) {
	path := writeFile(env.T, env.Site.Dir, ".maintenance", fmt.Sprintf("<?php $upgrading = %d; ?>", since.Unix()))
	return func() { require.NoError(env.T, os.Remove(path)) }
}

// releases returns the releases that the jobs with a tag ran on.
func releases(env *harness.Env, tag string) (seen []string) {
	for _, mark := range marks(env, tag) {
		seen = append(seen, string(mark.Data))
	}
	slices.Sort(seen)
	return slices.Compact(seen)
}

func TestProcessIsReplacedByAgeButNeverMidJob(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	env.Add(phpAct, `{"tag":"long","sleep_ms":4000}`)
	env.Add(phpAct, `{"tag":"next"}`)

	env.Work("--workers=1", "--max-process-age=3s")

	assertAllRanOnce(env)
	assert.NotEqual(t, waitForTag(env, "long").Pid, waitForTag(env, "next").Pid)
	idle := waitForTag(env, "next").Pid
	env.WaitFor("an idle process to be retired too", func() bool { return isGone(idle) })
}

func TestHangUpFollowsASwappedReleaseAndDropsNoJob(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	root := t.TempDir()
	current := filepath.Join(root, "current")
	deploy := func(release string) {
		dir := filepath.Join(root, release)
		require.NoError(t, exec.CommandContext(t.Context(), "cp", "-a", env.Site.Dir, dir).Run())
		writeFile(t, dir, "release", release)
		require.NoError(t, os.Symlink(dir, current+".new"))
		require.NoError(t, os.Rename(current+".new", current))
	}
	deploy("1")
	env.Add(phpAct, `{"tag":"held","until":"end"}`)
	worker := env.Work("--workers=3", "--path="+current)
	old := waitForTag(env, "held").Pid
	env.WaitForStatus(env.Add(phpRelease, `{"tag":"before"}`), "completed")
	env.AddMany(400, phpRelease, `{"tag":"during"}`)
	waitForTag(env, "during")

	deploy("2")
	worker.Signal(syscall.SIGHUP)
	waitForLog(env, worker, "reloading PHP")
	env.AddMany(100, phpRelease, `{"tag":"during"}`)
	env.WaitFor("the new release", func() bool { return slices.Contains(releases(env, "during"), `"2"`) })
	env.Release("end")
	env.AddMany(50, phpRelease, `{"tag":"after"}`)

	assertAllRanOnce(env)
	assert.Equal(t, []string{`"1"`}, releases(env, "before"))
	assert.Equal(t, []string{`"2"`}, releases(env, "after"))
	env.WaitFor("the process that was busy to be retired", func() bool { return isGone(old) })
}

func TestMaintenancePausesClaiming(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	end := beginMaintenance(env, time.Now())
	first := env.Add(phpAct, `{"until":"end"}`)
	worker := env.Start("work", "--workers=2")
	waitForLog(env, worker, "in maintenance; waiting")
	end()
	waitForStarts(env, first)

	end = beginMaintenance(env, time.Now())
	waitForLog(env, worker, "no job is claimed")
	env.Add(phpRelease, `{"tag":"updated"}`)
	env.Add("go", `{}`)
	env.Release("end")
	env.WaitForStatus(first, "completed")
	time.Sleep(manyPolls)
	assert.Equal(t, 2, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE attempts = 0"))

	writeFile(t, env.Site.Dir, "release", "2")
	end()
	assertAllRanOnce(env)
	assert.Equal(t, []string{`"2"`}, releases(env, "updated"))

	worker.Stop()
	beginMaintenance(env, time.Now().Add(-11*time.Minute)) // left by an update that died, and ignored by WordPress
	env.Add(phpAct, `{}`)
	env.Work("--workers=1")
	assertAllRanOnce(env)
}

func TestMaintenanceWhileAllSlotsAreBusyReloads(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	held := env.Add(phpAct, `{"until":"end"}`)
	env.Work("--workers=1")
	waitForStarts(env, held)

	end := beginMaintenance(env, time.Now())
	writeFile(t, env.Site.Dir, "release", "2")
	time.Sleep(3 * manyPolls)
	end()
	env.Add(phpRelease, `{"tag":"updated"}`)
	env.Release("end")

	assertAllRanOnce(env)
	assert.Equal(t, []string{`"2"`}, releases(env, "updated"))
}

func TestDeployThatBreaksBootingSpendsNoAttemptsAndHeals(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	worker := env.Work("--workers=2")
	env.WaitForStatus(env.Add(phpAct, `{}`), "completed")

	broken := writeFile(t, env.Site.Dir, "wp-content/mu-plugins/broken.php", "<?php no_such_function();")
	worker.Signal(syscall.SIGHUP)
	waitForLog(env, worker, "the site failed to boot")
	env.AddMany(10, phpAct, `{}`, lastAttempt)
	env.WaitForStatus(env.Add("go", `{}`), "completed")
	waitForLog(env, worker, "PHP jobs wait")

	assert.Regexp(t, `no_such_function.*broken\.php`, worker.Stderr())
	assert.Equal(t, 2, env.Count("completed"))
	require.NoError(t, os.Remove(broken))
	assertAllRanOnce(env)
	assert.Contains(t, worker.Stderr(), "the site boots again")
}
