package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// figure is a row of the report.
type figure struct {
	work, unit string
	ours       float64
	// against names what theirs measures. It is empty if there is no comparison.
	against string
	theirs  float64
	target  target
	// worst reports the highest of the rounds, where a median would hide a broken promise.
	worst bool
}

// target bounds a figure, or its ratio. The zero value is no target.
type target struct {
	text    string
	onRatio bool
	met     func(float64) bool
}

func ratioAtLeast(bound float64) target {
	return target{formatRatio(bound) + " or more", true, func(ratio float64) bool { return ratio >= bound }}
}

var (
	ahead = target{"over 100%", true, func(ratio float64) bool { return ratio > 1 }}
	// linear is for ten times the work.
	linear = target{"10 times or less", true, func(ratio float64) bool { return ratio <= 10 }}
	// anyRatio judges nothing, but has the ratio taken between neighbouring runs.
	anyRatio = target{onRatio: true}
)

func atLeast(bound float64) target {
	return target{formatNumber(bound) + " or more", false, func(value float64) bool { return value >= bound }}
}

var none = target{"none", false, func(value float64) bool { return value == 0 }}

func atMost(bound float64) target {
	return target{formatNumber(bound) + " or less", false, func(value float64) bool { return value <= bound }}
}

func under(bound float64) target {
	return target{"under " + formatNumber(bound), false, func(value float64) bool { return value < bound }}
}

func (f figure) verdict() string {
	judged := f.ours
	if f.target.onRatio {
		judged /= f.theirs
	}
	switch {
	case f.target.met == nil:
		return ""
	case f.target.onRatio && f.against == "":
		return "skipped"
	case f.target.met(judged):
		return "met"
	}
	return "**missed**"
}

// combine reduces the rounds of a section, which all have the same rows, to their medians.
func combine(rounds [][]figure) []figure {
	combined := slices.Clone(rounds[0])
	for row := range combined {
		var ours, theirs []float64
		for _, round := range rounds {
			ours, theirs = append(ours, round[row].ours), append(theirs, round[row].theirs)
		}
		f := &combined[row]
		if f.ours, f.theirs = median(ours), median(theirs); f.worst {
			f.ours, f.theirs = slices.Max(ours), slices.Max(theirs)
		} else if f.target.onRatio && f.against != "" {
			// A machine's speed drifts, so a ratio is taken between neighbouring runs.
			byRatio := slices.SortedFunc(slices.Values(rounds), func(a, b []figure) int {
				return cmp.Compare(a[row].ours/a[row].theirs, b[row].ours/b[row].theirs)
			})
			*f = byRatio[(len(rounds)-1)/2][row]
		}
	}
	return combined
}

func formatTable(figures []figure) string {
	var table strings.Builder
	table.WriteString("| Work | Ours | Against | Ratio | Target | Result |\n|---|--:|---|--:|---|---|\n")
	for _, f := range figures {
		var against, ratio string
		if f.against != "" {
			against = f.against + ": " + formatAmount(f.theirs, f.unit)
		}
		if f.against != "" && f.theirs > 0 && !math.IsInf(f.ours+f.theirs, 0) {
			ratio = formatRatio(f.ours / f.theirs)
		}
		cells := []string{f.work, formatAmount(f.ours, f.unit), against, ratio, f.target.text, f.verdict()}
		fmt.Fprintf(&table, "| %s |\n", strings.Join(cells, " | "))
	}
	return table.String()
}

func formatAmount(value float64, unit string) string {
	switch {
	case math.IsInf(value, 1):
		return "did not start"
	case unit == "" || unit[0] == '%':
		return formatNumber(value) + unit
	}
	return formatNumber(value) + " " + unit
}

func formatRatio(ratio float64) string {
	if ratio >= 2 {
		return formatNumber(ratio) + " times"
	}
	return formatNumber(100*ratio) + "%"
}

// formatNumber gives three digits at least.
func formatNumber(value float64) string {
	if value >= 100 {
		return grouped(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// grouped writes a count with thousands separators.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
