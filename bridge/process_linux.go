package bridge

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// canFork is true where a fork can reach the worker through an abstract socket, and prove who it is.
const canFork = true

// childAttributes give PHP a process group of its own, so that a terminal's Ctrl-C does not reach it,
// and have it killed if the worker dies. A fork server gets a signal that it can catch, to kill its children first.
func childAttributes(isParent bool) *syscall.SysProcAttr {
	if isParent {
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
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := proc.Stat()
	return err == nil && stat.State != "Z"
}

// cutConnections shuts down a process's sockets, but for those that it has from or to the worker.
// That takes the right to trace it, which containers and hardened services withhold.
func cutConnections(pid int) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(pidfd)
	ours := sockets(os.Getpid())
	for socket, number := range sockets(pid) {
		if _, inherited := ours[socket]; inherited {
			continue
		}
		if fd, err := unix.PidfdGetfd(pidfd, number, 0); err == nil {
			if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err != nil || int(peer.Pid) != os.Getpid() {
				_ = unix.Shutdown(fd, unix.SHUT_RDWR)
			}
			_ = unix.Close(fd)
		}
	}
}

// sockets returns a process's descriptor for each of its sockets.
func sockets(pid int) map[string]int {
	found := map[string]int{}
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, "socket:") {
			found[target], _ = strconv.Atoi(filepath.Base(link))
		}
	}
	return found
}
