//go:build linux

package rig

import (
	"os/exec"
	"syscall"
)

// dieWithParent also gives the child its own process group, so that a terminal's signals
// do not take the server away from a worker that is still shutting down.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
