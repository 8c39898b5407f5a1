package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// procFile is empty for a process that is gone.
func procFile(pid int, name string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(content)
}

func childrenOf(pid int) (children []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, folder := range folders {
		other, _ := strconv.Atoi(filepath.Base(folder))
		if strings.Contains(procFile(other, "status"), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			children = append(children, other)
		}
	}
	return children
}

func familyOf(pid int) []int {
	family := []int{pid}
	for _, child := range childrenOf(pid) {
		family = append(family, familyOf(child)...)
	}
	return family
}

func TestPHPDiesWithItsWorker(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	env.Add(phpAct, `{"until":"never"}`)
	worker := env.Work("--workers=2")
	busy := env.WaitForMarks(1)[0].Pid
	family := familyOf(worker.Pid())
	require.Contains(t, family, busy)

	worker.Signal(syscall.SIGKILL)

	env.WaitFor("every PHP process to end", func() bool {
		// A zombie has no command line. Whether it is reaped is up to this machine's process 1.
		return !slices.ContainsFunc(family, func(pid int) bool { return procFile(pid, "cmdline") != "" })
	})
}

func TestProcessesOutliveTheirParentButNotTheirWorker(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	finisher := env.Add(phpAct, `{"tag":"finisher","until":"go"}`)
	env.Add(phpAct, `{"tag":"stayer","until":"never"}`)
	worker := env.Work("--workers=2")
	waitForTag(env, "finisher")
	stayer := waitForTag(env, "stayer").Pid
	_, parent, _ := strings.Cut(procFile(stayer, "status"), "PPid:")
	forkServer, err := strconv.Atoi(strings.Fields(parent)[0])
	require.NoError(t, err)
	require.NotEqual(t, worker.Pid(), forkServer)
	require.Contains(t, familyOf(worker.Pid()), forkServer)

	require.NoError(t, syscall.Kill(forkServer, syscall.SIGKILL))
	env.WaitFor("the fork to be guarded", func() bool {
		return slices.ContainsFunc(familyOf(worker.Pid()), func(pid int) bool {
			return strings.HasSuffix(procFile(pid, "cmdline"), fmt.Sprintf("guard\x00%d\x00", stayer))
		})
	})
	env.Release("go")
	env.WaitForStatus(finisher, "completed")
	assert.Equal(t, ranOnce, env.Events(finisher))
	require.NotEmpty(t, procFile(stayer, "cmdline"))

	worker.Signal(syscall.SIGKILL)
	env.WaitFor("the fork to end", func() bool { return procFile(stayer, "cmdline") == "" })
}

func TestNoZombiesAsProcessOne(t *testing.T) {
	t.Parallel()
	unshare := []string{"unshare", "--pid", "--fork", "--mount-proc", "--kill-child"}
	probe := exec.CommandContext(t.Context(), unshare[0], append(unshare[1:], "true")...)
	if output, err := probe.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "NOTICE: skipping %s: cannot make a PID namespace: %v %s\n", t.Name(), err, output)
		t.SkipNow()
	}
	env := withSite(t, rig.SiteOptions{})
	parent := env.Add("parent", `{"tag":"parent","until":"wait"}`, lastAttempt)
	leaver := env.Add(`Faults\Orphan`, `{}`)
	cmd := env.Command("work", "--workers=2")
	cmd.Path, cmd.Args = probe.Path, append(unshare, cmd.Args...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed as the test ends
	require.Equal(t, 1, waitForTag(env, "parent").Pid)
	env.WaitForStatus(leaver, "completed")
	orphans := slices.DeleteFunc(familyOf(cmd.Process.Pid), func(pid int) bool { return procFile(pid, "comm") != "sh\n" })
	require.NotEmpty(t, orphans)

	env.Release("end")
	env.WaitFor("the orphan to be reaped", func() bool { return procFile(orphans[0], "status") == "" })

	env.Release("wait")
	waitUntilSettled(env)
	assert.Nil(t, env.Job(parent).ErrorMessage, "a Go handler's own child is left for it to wait for")
}

func TestPasswordIsInNoProcessList(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	for how, args := range map[string][]string{"variable": nil, "joined": {"--dsn=" + env.DB.DSN}, "apart": {"--dsn", env.DB.DSN}} {
		env.Add(phpAct, `{"tag":"`+how+`","until":"`+how+`"}`)
		worker := with(env, "QUEUETY_WORKER_DSN="+env.DB.DSN).Work(append(args, "--workers=1")...)
		php := waitForTag(env, how).Pid

		require.Contains(t, procFile(worker.Pid(), "cmdline"), "--workers=1")
		require.Contains(t, procFile(php, "environ"), "TEST_DIR=")
		assert.NotContains(t, procFile(php, "environ"), passwordEnd(env), how)
		for _, pid := range familyOf(worker.Pid()) {
			assert.NotContains(t, procFile(pid, "cmdline"), passwordEnd(env), how)
		}
		env.Release(how)
		worker.Stop()
	}
}
