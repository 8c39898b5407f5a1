package audit

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

const deferredMark = "deferred"

// ReadRuns reads the handlers' records. A handler adds a line when it starts, while it waits and when it ends:
//
//	OUTCOME JOB WORKER PID START NOW
//
// The times are microseconds of Unix time, and the run's last line counts.
// Its deferred work adds one more, with deferredMark in place of the outcome.
func ReadRuns(records io.Reader, origin time.Time) ([]Run, error) {
	var runs []Run
	places := map[[4]int64]int{}
	lines := bufio.NewScanner(records)
	for lines.Scan() {
		outcome, n, ok := parseRecord(lines.Text())
		if !ok {
			return nil, fmt.Errorf("a handler's record is malformed: %q", lines.Text())
		}
		key := [4]int64(n[:4])
		if _, known := places[key]; !known {
			places[key], runs = len(runs), append(runs, Run{})
		}
		if outcome == deferredMark {
			runs[places[key]].Deferred = time.UnixMicro(n[4]).Sub(origin)
			continue
		}
		runs[places[key]] = Run{
			Job: n[0], Worker: int(n[1]), PID: int(n[2]), Outcome: outcome,
			Start: time.UnixMicro(n[3]).Sub(origin), End: time.UnixMicro(n[4]).Sub(origin),
		}
	}
	slices.SortFunc(runs, byStart)
	return runs, lines.Err()
}

func parseRecord(line string) (outcome Outcome, numbers [5]int64, ok bool) {
	fields := strings.Fields(line)
	if len(fields) != 1+len(numbers) {
		return "", numbers, false
	}
	for i := range numbers {
		var err error
		if numbers[i], err = strconv.ParseInt(fields[1+i], 10, 64); err != nil {
			return "", numbers, false
		}
	}
	outcome = Outcome(fields[0])
	return outcome, numbers, slices.Contains([]Outcome{Unfinished, Succeeded, Failed, deferredMark}, outcome)
}

func byStart(a, b Run) int {
	return cmp.Compare(a.Start, b.Start)
}
