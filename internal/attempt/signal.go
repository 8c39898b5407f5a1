package attempt

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// SignalKind is what an outside API means by an answer.
type SignalKind int

// The kinds.
const (
	// Fine is any answer that is none of the others, errors included.
	Fine SignalKind = iota
	// Down is a 502, 503 or 504, or a failure to connect.
	Down
	// Stop is an answer that says to come back later.
	Stop
	// Asked is a Stop that the handler's own code has passed on.
	Asked
)

// Signal is what running work has heard from an outside API.
type Signal struct {
	Kind SignalKind
	// Delay is how long to stay away, or zero if it did not say.
	Delay time.Duration
	// Status is zero if there was no answer. Asked has no Host either.
	Status int
	Host   string
	// IsDeferred reports that it came after the handler, and so is not why that failed.
	IsDeferred bool
}

// String says what happened, as a clause.
func (s Signal) String() string {
	switch {
	case s.Kind == Asked:
		return "the handler asked to retry later"
	case s.Status == 0:
		return s.Host + " could not be reached"
	}
	return fmt.Sprintf("%s answered %d", s.Host, s.Status)
}

// LongestDelay caps what an API asks for. Daily allowances rightly ask for hours.
const LongestDelay = 24 * time.Hour

// Unreachable is the signal of a failure to connect.
func Unreachable(host string) Signal {
	return Signal{Kind: Down, Host: host}
}

// ReadRequest reads the time that a handler has passed on, which may be anything that Retry-After may.
func ReadRequest(delay string) Signal {
	return Signal{Kind: Asked, Delay: readDelay(delay, time.Now())}
}

// ReadResponse is the one place that knows how APIs say stop.
func ReadResponse(host string, status int, header http.Header) Signal {
	signal := Signal{Host: host, Status: status}
	switch status {
	case http.StatusTooManyRequests:
		signal.Kind = Stop
	case http.StatusServiceUnavailable, http.StatusBadGateway, http.StatusGatewayTimeout:
		signal.Kind = Down
	case http.StatusForbidden:
	default:
		return signal
	}
	// A date is by the API's clock, which may not be ours.
	now := cmp.Or(readDate(header.Get("Date")), time.Now())
	for _, times := range [][]string{
		inSeconds(header.Values("Retry-After-Ms")),
		header.Values("Retry-After"),
		exhaustedPolicies(header.Values("RateLimit")),
		resetIfExhausted(header, "RateLimit"),
		resetIfExhausted(header, "X-RateLimit"),
	} {
		for _, text := range times {
			if signal.Delay = max(signal.Delay, readDelay(text, now)); strings.TrimSpace(text) != "" {
				signal.Kind = Stop
			}
		}
		if signal.Delay > 0 {
			break
		}
	}
	return signal
}

func inSeconds(milliseconds []string) (times []string) {
	for text := range strings.SplitSeq(strings.Join(milliseconds, ","), ",") {
		if n, isNumber := readNumber(text); isNumber {
			times = append(times, fmt.Sprint(min(n/1000, LongestDelay.Seconds())))
		}
	}
	return times
}

var (
	noneRemaining = regexp.MustCompile(`;\s*r=0\s*(;|$)`)
	policyReset   = regexp.MustCompile(`;\s*t=([^;]*)`)
)

// exhaustedPolicies returns the times in such values as `"minute";r=0;t=30, "day";r=900;t=8000`.
func exhaustedPolicies(values []string) (times []string) {
	for policy := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if reset := policyReset.FindStringSubmatch(policy); reset != nil && noneRemaining.MatchString(policy) {
			times = append(times, reset[1])
		}
	}
	return times
}

// resetIfExhausted passes over the reset of an allowance that has room, since APIs send that with every answer.
func resetIfExhausted(header http.Header, family string) []string {
	remaining := header.Values(family + "-Remaining")
	for text := range strings.SplitSeq(strings.Join(remaining, ","), ",") {
		if n, isNumber := readNumber(text); len(remaining) == 0 || (isNumber && n < 1) {
			return header.Values(family + "-Reset")
		}
	}
	return nil
}

// readDelay reads a date, seconds, or a Unix time in seconds or milliseconds. Of several, which a proxy
// may have joined with commas, it takes the longest. A time that has come counts as a second, and no time as zero.
func readDelay(text string, now time.Time) (longest time.Duration) {
	const epochSeconds, epochMillis = 1e9, 1e12 // both are in 2001
	note := func(seconds float64) {
		if seconds <= 0 {
			seconds = 1
		}
		longest = max(longest, time.Duration(math.Ceil(min(seconds, LongestDelay.Seconds())*1000))*time.Millisecond)
	}
	parts := strings.Split(text, ",")
	for i, part := range parts {
		date := readDate(part)
		if date.IsZero() && i > 0 {
			date = readDate(parts[i-1] + "," + part) // after its weekday
		}
		switch n, isNumber := readNumber(part); {
		case !date.IsZero():
			note(date.Sub(now).Seconds())
		case !isNumber:
		case n >= epochMillis:
			note(n/1000 - float64(now.Unix()))
		case n >= epochSeconds:
			note(n - float64(now.Unix()))
		default:
			note(n)
		}
	}
	return longest
}

func readNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && n >= 0
}

func readDate(text string) time.Time {
	for _, layout := range []string{time.RFC1123, time.RFC1123Z, time.RFC850, time.ANSIC, time.RFC3339, time.DateTime} {
		if date, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return date
		}
	}
	return time.Time{}
}
