package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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

func TestSwappedReleaseIsFollowedAndDropsNoJob(t *testing.T) {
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
	// As systemd starts it in a WorkingDirectory: with no --path and no $PWD.
	inRelease := *env
	inRelease.Dir, inRelease.Vars = current, []string{"TEST_DIR=" + env.Dir}
	inRelease.Work("--workers=3")
	old := waitForTag(env, "held").Pid
	env.WaitForStatus(env.Add(phpRelease, `{"tag":"before"}`), "completed")
	env.AddMany(200, phpRelease, `{"tag":"during"}`)
	waitForTag(env, "during")

	deploy("2")
	env.AddMany(50, phpRelease, `{"tag":"after"}`)
	waitForTag(env, "after")
	env.Release("end")

	assertAllRanOnce(env)
	assert.Equal(t, []string{`"1"`}, releases(env, "before"))
	assert.Equal(t, []string{`"2"`}, releases(env, "after"))
	env.WaitFor("the process that was busy to be retired", func() bool { return isGone(old) })
}

func TestKeptProcessEndsOnAHangUpAndWhenItsCodeChanges(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	const keeper = `class Keeper { function config() { return ['isolate' => false]; } function handle($job) { \Plain\mark($job['tag'], %s); } }`
	env.AddMustUse(fmt.Sprintf(keeper, "FAULTS_RELEASE"))
	writeFile(t, env.Site.Dir, "release", "1") // a new file there would count as a deploy
	worker := env.Work("--workers=1")
	run := func(tag string) harness.Mark {
		env.WaitForStatus(env.Add("Keeper", `{"tag":"`+tag+`"}`), "completed")
		return waitForTag(env, tag)
	}
	first := run("first")
	writeFile(t, env.Site.Dir, "release", "2")
	assert.Equal(t, first.Pid, run("kept").Pid)

	worker.Signal(syscall.SIGHUP)
	env.WaitFor("the process to end", func() bool { return isGone(first.Pid) })
	assert.JSONEq(t, `"2"`, string(run("reloaded").Data))

	env.AddMustUse(fmt.Sprintf(keeper, "'edited'"))
	assert.JSONEq(t, `"edited"`, string(run("edited").Data))
}

// handlerClass is the code of a handler that marks its own name with a word.
func handlerClass(name, word string) string {
	return fmt.Sprintf(`class %s { function config() { return []; } function handle($payload) { \Plain\mark('%s', '%s'); } }`, name, name, word)
}

func TestNewHandlerRunsWithoutASignal(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--workers=2", "--no-fork"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{})
			env.AddMustUse(`eval(get_option('snippet', ''));`)
			env.Work(flag)

			env.Exec("INSERT INTO wp_options (option_name, option_value) VALUES ('snippet', ?)", handlerClass("Stored", "1"))
			env.WaitForStatus(env.Add("Stored", `{}`, lastAttempt), "completed")
			writeFile(t, env.Site.Dir, "wp-content/mu-plugins/new.php", "<?php "+handlerClass("Copied", "1"))
			env.Add("Copied", `{}`, lastAttempt)

			assertAllRanOnce(env)
		})
	}
}

func TestJobWhoseClassIsNotYetCopiedSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	class := filepath.Join(env.Site.Dir, "wp-content/mu-plugins/src/Late.php")
	worker := env.Work("--workers=2")

	env.AddMustUse(`spl_autoload_register(fn ($class) => $class === 'Late' && @include '` + class + `');`)
	id := env.Add("Late", `{}`, lastAttempt)
	env.WaitFor("the job to meet the deploy", func() bool {
		writeFile(t, env.Site.Dir, "wp-content/mu-plugins/still-copying.php", "<?php")
		return strings.Contains(worker.Stderr(), "failed on code that has changed")
	})
	harness.WriteFile(t, class, "<?php "+handlerClass("Late", "1"))

	assert.Equal(t, 1, env.WaitForStatus(id, "completed").Attempts)
	assert.NotContains(t, env.Events(id), "failed")
}

func TestEventWaitsUntilADeployIsCopied(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	lazy := harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content/mu-plugins/src/lazy.php"), "<?php")
	env.Eval(`_set_cron_array([]);`)
	worker := env.Work("--workers=2", "--cron")

	env.AddMustUse(`add_action('loads', fn () => require '` + lazy + `');`)
	harness.WriteFile(t, lazy, "<?php \\Plain\\mark(")
	env.Exec("UPDATE wp_options SET option_value = ? WHERE option_name = 'cron'",
		`a:2:{i:1000;a:1:{s:5:"loads";a:1:{s:32:"40cd750bba9870f18aada2478b24840a";a:2:{s:8:"schedule";b:0;s:4:"args";a:0:{}}}}s:7:"version";i:2;}`)
	for copied := time.Now().Add(2 * manyPolls); time.Now().Before(copied); time.Sleep(100 * time.Millisecond) {
		writeFile(t, filepath.Dir(lazy), "other.php", "<?php")
	}
	harness.WriteFile(t, lazy, "<?php \\Plain\\mark('whole');")

	waitForTag(env, "whole")
	assert.NotContains(t, worker.Stop().Stderr, "Unclosed")
}

func TestJobThatLoadsAHalfCopiedFileSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	lazy := harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content/plugins/library/lazy.php"), "<?php")
	env.AddMustUse(`class Loader { function config() { return []; } function handle($payload) { require '` + lazy + `'; } }`)
	worker := env.Work("--workers=2")

	harness.WriteFile(t, lazy, "<?php \\Plain\\mark('lazy',")
	id := env.Add("Loader", `{}`, lastAttempt)
	waitForLog(env, worker, "failed on code that has changed")
	harness.WriteFile(t, lazy, "<?php \\Plain\\mark('lazy', 'whole');")
	assert.Equal(t, 1, env.WaitForStatus(id, "completed").Attempts)

	harness.WriteFile(t, lazy, "<?php broken(")
	assert.Contains(t, *env.WaitForStatus(env.Add("Loader", `{}`, lastAttempt), "buried").ErrorMessage, "Unclosed '('")
}

func TestEditThatKeepsSizeAndTimeIsRun(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	lazy := filepath.Join(env.Site.Dir, "wp-content/plugins/library/lazy.php")
	deploy := func(word string) {
		harness.WriteFile(t, lazy, "<?php "+handlerClass("Lazy", word))
		require.NoError(t, os.Chtimes(lazy, time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
	deploy("1")
	env.AddMustUse(`spl_autoload_register(fn ($class) => $class === 'Lazy' && require '` + lazy + `');`)
	env.Work("--workers=1")
	env.WaitForStatus(env.Add("Lazy", `{}`), "completed")

	deploy("2")
	env.WaitForStatus(env.Add("Lazy", `{}`), "completed")

	assert.Equal(t, []string{`"1"`, `"2"`}, releases(env, "Lazy"))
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

func TestUpdateWhileAllSlotsAreBusyReachesTheNextJob(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	held := env.Add(phpAct, `{"until":"end"}`)
	env.Work("--workers=1")
	waitForStarts(env, held)

	end := beginMaintenance(env, time.Now())
	writeFile(t, env.Site.Dir, "release", "2")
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
	env.AddMany(10, phpAct, `{}`, lastAttempt)
	waitForLog(env, worker, "the site failed to boot")
	env.WaitForStatus(env.Add("go", `{}`), "completed")
	waitForLog(env, worker, "PHP jobs wait")

	assert.Regexp(t, `no_such_function.*broken\.php`, worker.Stderr())
	assert.Equal(t, 2, env.Count("completed"))
	require.NoError(t, os.Remove(broken))
	assertAllRanOnce(env)
	assert.Contains(t, worker.Stderr(), "the site boots again")
}
