//go:build !linux

package bridge

import "syscall"

// childAttributes give PHP a process group of its own, so that a terminal's Ctrl-C does not reach it.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
