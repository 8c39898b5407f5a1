package doctor

import (
	"cmp"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/advice"
)

type verdict string

const (
	verdictOK verdict = "ok"
	// verdictWarning is for what lets a worker work, but may surprise.
	verdictWarning verdict = "warning"
	verdictBroken  verdict = "broken"
	verdictSkipped verdict = "skipped"
)

// Finding is one result of doctor's checks. A warning or something broken always has a fix.
type Finding struct {
	Check     string
	Verdict   verdict
	Text, Fix string
}

// IsBroken reports something that keeps a worker from working.
func (f Finding) IsBroken() bool {
	return f.Verdict == verdictBroken
}

type findings []Finding

func healthy(format string, args ...any) findings {
	return findings{{Verdict: verdictOK, Text: fmt.Sprintf(format, args...)}}
}

// failure takes its fix from the error, if that has one.
func failure(err error, fallback string) findings {
	cause, fix := advice.Split(err)
	return findings{{Verdict: verdictBroken, Text: cause, Fix: cmp.Or(fix, fallback)}}
}

func (all *findings) add(v verdict, text, fix string) {
	*all = append(*all, Finding{Verdict: v, Text: text, Fix: fix})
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
		if one.Verdict == v {
			n++
		}
	}
	return n
}
