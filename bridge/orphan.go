package bridge

import (
	"context"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const orphanPoll = 50 * time.Millisecond

// watchOrphan waits for the end of a fork whose server was killed. It may finish its job,
// but the fork server was what would have ended it with the worker, so a guard takes that over.
func (p *process) watchOrphan() {
	p.orphaned.Store(true)
	for ; isRunning(p.pid); time.Sleep(orphanPoll) {
		if err := p.guard(); err != nil {
			p.opts.Log.Warn("stopping a PHP process that could outlive the worker", "pid", p.pid, "error", err)
			p.kill()
		}
	}
	p.markExited("cause unknown")
}

// guard runs a shell that kills the process's group when its input closes, as it does when the worker dies.
// It returns when either has ended.
func (p *process) guard() error {
	shell := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$1"`, "queuety-worker-guard", strconv.Itoa(p.pid)) //nolint:noctx // ended below
	shell.Env, shell.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := shell.StdinPipe(); err != nil {
		return err
	}
	if err := shell.Start(); err != nil {
		return err
	}
	timing.Until(context.Background(), orphanPoll, func() bool { return !isRunning(p.pid) || !isRunning(shell.Process.Pid) })
	_ = shell.Process.Kill()
	_ = shell.Wait() // it was killed
	return nil
}
