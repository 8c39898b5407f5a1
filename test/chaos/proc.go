package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// status returns the first word of each line of a process's status, or nothing if the process has ended.
func status(pid int) map[string]string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	values := map[string]string{}
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) > 1 {
			values[strings.TrimSuffix(fields[0], ":")] = fields[1]
		}
	}
	return values
}

func hasTitle(pid int, title string) bool {
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have ended
	return strings.HasPrefix(string(command), title)
}

func isRunning(process *os.Process) bool {
	return process.Signal(syscall.Signal(0)) == nil && status(process.Pid)["State"] != "Z"
}

// descendants returns handles, which unlike ids can never come to mean another process.
func descendants(root int) []*os.Process {
	children := map[int][]int{}
	folders, _ := filepath.Glob("/proc/[0-9]*") // the pattern is well formed
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		parent, _ := strconv.Atoi(status(pid)["PPid"])
		children[parent] = append(children[parent], pid)
	}

	var found []*os.Process
	for queue := children[root]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if process, err := os.FindProcess(queue[0]); err == nil {
			found = append(found, process)
		}
	}
	return found
}

func signalAll(processes []*os.Process, signal syscall.Signal) {
	for _, process := range processes {
		_ = process.Signal(signal) // it may have ended
	}
}
