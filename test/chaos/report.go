package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

// shownPerRule keeps one broken guard from filling the screen.
const shownPerRule = 5

type report struct {
	audit.Verdict
	jobs, runs int
	elapsed    time.Duration
	injected   map[faultKind]int
	series     []audit.Series
	stories    map[int64][]string
}

func (r report) shown() (shown []audit.Violation) {
	counts := map[string]int{}
	for _, violation := range r.Violations {
		if counts[violation.Rule]++; counts[violation.Rule] <= shownPerRule {
			shown = append(shown, violation)
		}
	}
	return shown
}

func (r report) String() string {
	var out strings.Builder
	line := func(name string, count int) { fmt.Fprintf(&out, "  %-32s %8d\n", name, count) }

	fmt.Fprintf(&out, "%d jobs took %d runs and %.0f s.\n\nFaults injected\n", r.jobs, r.runs, r.elapsed.Seconds())
	for _, kind := range slices.Sorted(maps.Keys(r.injected)) {
		if r.injected[kind] > 0 {
			line(string(kind), r.injected[kind])
		}
	}
	out.WriteString("\nCaused by them, within the promises\n")
	line("repeats", r.Repeats)
	line("  had returned in a killed PHP", r.Reruns)
	line("overlaps with an absent worker", r.Overlaps)
	line("last attempts lost", r.Burials)
	line("calls that the API refused", r.Refusals)

	fmt.Fprintf(&out, "\n%-34s %8s %8s\n", "Sizes", "start", "end")
	for _, series := range r.series {
		fmt.Fprintf(&out, "  %-32s %8.0f %8.0f\n", series.Name, series.Start(), series.End())
	}

	fmt.Fprintf(&out, "\nViolations: %d\n", len(r.Violations))
	for _, violation := range r.shown() {
		if violation.Job != 0 {
			violation.Detail = fmt.Sprintf("job %d: %s", violation.Job, violation.Detail)
		}
		fmt.Fprintf(&out, "  %s: %s\n", violation.Rule, violation.Detail)
		for _, event := range r.stories[violation.Job] {
			fmt.Fprintf(&out, "      %s\n", event)
		}
	}
	return out.String()
}
