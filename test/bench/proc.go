package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of CPU time in /proc.
const clockTick = 10 * time.Millisecond

// procField returns the rest of the first line of a file that starts with key, or "" if there is none.
func procField(file, key string) string {
	content, _ := os.ReadFile(file) // a process may end at any moment
	for line := range strings.Lines(string(content)) {
		if value, found := strings.CutPrefix(line, key); found {
			return strings.Trim(value, " \t\n:")
		}
	}
	return ""
}

func megabytes(field string) float64 {
	kilobytes, _ := strconv.ParseFloat(strings.TrimSuffix(field, " kB"), 64)
	return kilobytes / 1024
}

func procMegabytes(pid int, file, key string) float64 {
	return megabytes(procField(fmt.Sprintf("/proc/%d/%s", pid, file), key))
}

// machineTime is the CPU time of all cores since the boot, in ticks.
type machineTime struct {
	// stolen is the part that the host of a virtual machine kept from it.
	total, stolen float64
}

func parseMachineTime(fields string) (t machineTime) {
	const stealColumn = 7 // the later columns repeat earlier ones
	for column, field := range strings.Fields(fields) {
		ticks, _ := strconv.ParseFloat(field, 64)
		if column <= stealColumn {
			t.total, t.stolen = t.total+ticks, ticks
		}
	}
	return t
}

func readMachineTime() machineTime {
	return parseMachineTime(procField("/proc/stat", "cpu "))
}

func (t machineTime) percentStolenSince(start machineTime) float64 {
	return 100 * (t.stolen - start.stolen) / (t.total - start.total)
}

// family returns the CPU time of a process and of each of its descendants, with that of their ended children.
func family(root int) map[int]time.Duration {
	children, cpu := map[int][]int{}, map[int]time.Duration{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is well formed
	for _, file := range files {
		stat := procField(file, "")
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		if len(fields) < 15 {
			continue
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		parent, _ := strconv.Atoi(fields[1])
		children[parent] = append(children[parent], pid)
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			cpu[pid] += time.Duration(ticks) * clockTick
		}
	}

	members := map[int]time.Duration{}
	for queue := []int{root}; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		members[queue[0]] = cpu[queue[0]]
	}
	return members
}

// cpu is the time that the worker and its PHP processes have used.
func (p *process) cpu() (total time.Duration) {
	for _, used := range family(p.pid) {
		total += used
	}
	return total
}

// pssMB is the memory of the worker and its PHP processes, with shared pages counted once.
func (p *process) pssMB() (total float64) {
	for pid := range family(p.pid) {
		total += procMegabytes(pid, "smaps_rollup", "Pss:")
	}
	return total
}

// settle waits until the worker has booted its PHP processes and gone quiet, or for a minute if it never does.
func (p *process) settle(ctx context.Context) error {
	const interval = 1500 * time.Millisecond // longer than any pause in the pool's growth
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		before := p.cpu()
		if err := pause(ctx, interval); err != nil || p.cpu()-before < interval/20 {
			return err
		}
	}
	return nil
}
