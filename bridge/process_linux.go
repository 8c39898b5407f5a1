package bridge

import "syscall"

// childAttributes give PHP a process group of its own, so that a terminal's Ctrl-C does not reach it,
// and have it killed if the worker dies.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
