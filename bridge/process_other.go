//go:build !linux

package bridge

import (
	"net"
	"syscall"
)

// canFork is false for want of abstract sockets.
const canFork = false

// childAttributes give PHP a process group of its own, so that a terminal's Ctrl-C does not reach it.
func childAttributes(bool) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// peerPID and isRunning concern forked processes only.
func peerPID(*net.UnixConn) int { return 0 }
func isRunning(int) bool        { return false }

// cutConnections has no means here.
func cutConnections(int) {}
