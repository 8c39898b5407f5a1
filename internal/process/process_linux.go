package process

import (
	"bytes"
	"context"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// HideArguments blanks out what ps shows of the arguments that isSecret picks. It must have its own copy of them.
func HideArguments(args []string, isSecret func(i int) bool) {
	const argumentsStart = 48 - 3
	// procfs does not parse that far. The fields from the third on follow the command's name, which may hold anything.
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	shown, _ := os.ReadFile("/proc/self/cmdline")
	if len(fields) <= argumentsStart || string(shown) != strings.Join(args, "\x00")+"\x00" {
		return
	}
	address, _ := strconv.ParseInt(fields[argumentsStart], 10, 64)
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer memory.Close()
	for i, arg := range args {
		if isSecret(i) {
			_, _ = memory.WriteAt([]byte(strings.Repeat("x", len(arg))), address) // the environment variable is the sure way
		}
		address += int64(len(arg)) + 1
	}
}

// ReapOrphans does the duty of process 1 until ctx ends: the children that handlers leave behind become ours.
// A zombie may also be about to be waited for by whoever started it. The bridge does that at once, but a Go handler
// may take its time, so those in our own process group are left for longer.
func ReapOrphans(ctx context.Context) {
	for lingering := map[int]int{}; os.Getpid() == 1 && timing.Sleep(ctx, time.Second); {
		zombies := map[int]int{}
		processes, _ := procfs.AllProcs() // without /proc there is nothing to find
		for _, process := range processes {
			if stat, err := process.Stat(); err == nil && stat.State == "Z" && stat.PPID == 1 {
				pid, patience := process.PID, 1
				if stat.PGRP == syscall.Getpgrp() {
					patience = 300
				}
				if zombies[pid] = lingering[pid] + 1; zombies[pid] > patience {
					_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
				}
			}
		}
		lingering = zombies
	}
}
