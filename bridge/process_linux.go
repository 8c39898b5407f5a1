package bridge

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"syscall"
)

// canFork is true where /proc can show that a process holds no connection.
const canFork = true

// childAttributes give PHP a process group of its own, so that a terminal's Ctrl-C does not reach it,
// and have it killed if the worker dies. A fork server gets a signal that it can catch, to kill its children first.
func childAttributes(mayFork bool) *syscall.SysProcAttr {
	if mayFork {
		return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGPWR}
	}
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// peerPID returns the process at the other end of a connection, or 0.
func peerPID(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}

// isRunning is false for a zombie too, which nobody may be going to reap.
func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}
