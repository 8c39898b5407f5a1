package policy

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limit allows Max runs in any Window. The zero value is no limit.
type Limit struct {
	Max    int
	Window time.Duration
	// Malformed is the text of a limit that makes no sense. Such a limit allows nothing.
	Malformed string
	// Further are the limits that hold beside this one, each as " MAX/MILLISECONDS". It is text so that limits can be compared.
	Further string
}

// LongestWindow is the longest window that a limit may have.
const LongestWindow = 366 * 24 * time.Hour

// NewLimit makes a limit, which is malformed unless both parts are in range.
func NewLimit(runs int64, window time.Duration) Limit {
	if runs < 1 || runs > math.MaxInt32 || window < time.Millisecond || window > LongestWindow {
		return Limit{Malformed: fmt.Sprintf("[%d, %g]", runs, window.Seconds())}
	}
	return Limit{Max: int(runs), Window: window.Truncate(time.Millisecond)}
}

// mostParts keeps Further within its column.
const mostParts = 32

// And returns the limit under which both l and other hold.
func (l Limit) And(other Limit) Limit {
	switch {
	case l.IsZero() || other.Malformed != "":
		return other
	case l.Malformed != "" || slices.Contains(l.Parts(), other):
		return l
	case len(l.Parts()) == mostParts:
		return Limit{Malformed: fmt.Sprintf("with over %d windows", mostParts)}
	}
	l.Further += fmt.Sprintf(" %d/%d", other.Max, other.Window.Milliseconds())
	return l
}

// Parts returns a limit for each window.
func (l Limit) Parts() []Limit {
	parts := []Limit{{Max: l.Max, Window: l.Window, Malformed: l.Malformed}}
	for text := range strings.FieldsSeq(l.Further) {
		var runs, millis int64
		if _, err := fmt.Sscanf(text, "%d/%d", &runs, &millis); err == nil && runs > 0 && millis > 0 {
			parts = append(parts, Limit{Max: int(runs), Window: time.Duration(millis) * time.Millisecond})
		}
	}
	return parts
}

// Span is the longest of the limit's windows.
func (l Limit) Span() (longest time.Duration) {
	for _, part := range l.Parts() {
		longest = max(longest, part.Window)
	}
	return longest
}

// IsZero reports whether l is the absence of a limit.
func (l Limit) IsZero() bool {
	return l == Limit{}
}

// Check explains a malformed limit.
func (l Limit) Check(handler string) error {
	if l.Malformed == "" {
		return nil
	}
	return fmt.Errorf("the rate limit %s of handler %s is malformed: give [max, seconds], both at least 1, and at most 366 days",
		l.Malformed, handler)
}

func (l Limit) String() string {
	if l.Malformed != "" {
		return l.Malformed
	}
	return fmt.Sprintf("%d in %ss", l.Max, strconv.FormatFloat(l.Window.Seconds(), 'f', -1, 64))
}
