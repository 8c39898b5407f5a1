package app

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
)

type verdict string

const (
	verdictOK verdict = "ok"
	// verdictWarning is for what lets a worker work, but may surprise.
	verdictWarning verdict = "warning"
	verdictBroken  verdict = "broken"
	verdictSkipped verdict = "skipped"
)

// finding is one result of doctor's checks. A warning or something broken always has a fix.
type finding struct {
	check     string
	verdict   verdict
	text, fix string
}

type findings []finding

func healthy(format string, args ...any) findings {
	return findings{{verdict: verdictOK, text: fmt.Sprintf(format, args...)}}
}

// advice matches the "cause; what to do" form that our errors have, and any output of the site's after it.
var advice = regexp.MustCompile(`(?s)^(.*); ((?:check|give|install|leave out|mend|remove|run|set|write) .*?)( \(it printed .*)?$`)

// failure takes its fix from the error, if that has one.
func failure(err error, fallback string) findings {
	if parts := advice.FindStringSubmatch(err.Error()); parts != nil {
		return findings{{verdict: verdictBroken, text: parts[1] + parts[3], fix: parts[2]}}
	}
	return findings{{verdict: verdictBroken, text: err.Error(), fix: fallback}}
}

func (all *findings) add(v verdict, text, fix string) {
	*all = append(*all, finding{verdict: v, text: text, fix: fix})
}

func (all findings) orHealthy(format string, args ...any) findings {
	if len(all) == 0 {
		return healthy(format, args...)
	}
	return all
}

// mostWarnings is how many of one check's are spelled out.
const mostWarnings = 10

// abridged takes warnings alone.
func (all findings) abridged(fix string) findings {
	if more := len(all) - mostWarnings; more > 1 {
		all = all[:mostWarnings]
		all.add(verdictWarning, fmt.Sprintf("%d more such warnings are not shown", more), fix)
	}
	return all
}

func (all findings) count(v verdict) (n int) {
	for _, one := range all {
		if one.verdict == v {
			n++
		}
	}
	return n
}

func isForPeople(c *cli.Context) bool {
	return text(c, "format") == "" || strings.EqualFold(text(c, "format"), "table")
}

// print gives a fix a line of its own, since a column of them would fit no terminal.
func (all findings) print(out *console) {
	for _, one := range all {
		if out.quiet && one.verdict != verdictBroken {
			continue
		}
		fmt.Printf("%-8s %-13s %s\n", one.verdict, one.check, printable(one.text))
		if one.fix != "" {
			fmt.Printf("%22s %s\n", "", "Fix: "+printable(one.fix))
		}
	}
}

func (all findings) table() *table {
	result := &table{columns: []string{"check", "status", "finding", "fix"}}
	for _, one := range all {
		var fix any
		if one.fix != "" {
			fix = one.fix
		}
		result.add(one.check, string(one.verdict), one.text, fix)
	}
	return result
}

func counted[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
