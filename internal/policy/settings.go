// Package policy holds the rules that decide how often, how long and how fast a job runs.
package policy

import (
	"cmp"
	"time"
)

// NoTimeout is the Timeout of a job that may run for ever.
const NoTimeout time.Duration = -1

// Settings is what one source (a payload, a handler or the site) says about a job.
// A zero field leaves the choice to the next source.
type Settings struct {
	MaxAttempts int
	Timeout     time.Duration
	Backoff     Backoff
	RateLimit   Limit
}

// Or fills the fields that s leaves open from next.
func (s Settings) Or(next Settings) Settings {
	s.MaxAttempts = cmp.Or(s.MaxAttempts, next.MaxAttempts)
	s.Timeout = cmp.Or(s.Timeout, next.Timeout)
	s.RateLimit = cmp.Or(s.RateLimit, next.RateLimit)
	if s.Backoff.Strategy == "" && len(s.Backoff.Delays) == 0 {
		s.Backoff = next.Backoff
	}
	return s
}

// longest keeps sums of durations, and dates made from them, within range.
const longest = 100 * 365 * 24 * time.Hour

// Seconds converts a number of seconds from PHP, which may be negative or absurdly large.
func Seconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), int64(longest/time.Second))) * time.Second
}

// TimeoutSeconds converts a timeout from PHP, where zero means none.
func TimeoutSeconds(n int64) time.Duration {
	return cmp.Or(Seconds(n), NoTimeout)
}

// WholeSeconds rounds d up, because the plugin's columns have no fractions.
func WholeSeconds(d time.Duration) int64 {
	return int64((min(max(d, 0), longest) + time.Second - 1) / time.Second)
}

// Backoff is one of the plugin's named strategies, or a list of delays.
type Backoff struct {
	Strategy string
	Delays   []time.Duration
}

// Delay is the wait after the given failed attempt, counted from 1.
// A strategy that is unset or unknown gives way to the site's, and that to exponential.
func (b Backoff) Delay(attempt int, siteStrategy string) time.Duration {
	attempt = max(attempt, 1)
	if len(b.Delays) > 0 {
		return b.Delays[min(attempt, len(b.Delays))-1]
	}
	switch b.Strategy {
	case "fixed":
		return time.Minute
	case "linear":
		return time.Duration(attempt) * time.Minute
	case "exponential":
		return min(30*time.Second<<min(attempt, 7), time.Hour)
	}
	return Backoff{Strategy: siteStrategy}.Delay(attempt, "exponential")
}
