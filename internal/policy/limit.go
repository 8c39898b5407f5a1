package policy

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Limit allows Max runs in any Window. The zero value is no limit.
type Limit struct {
	Max    int
	Window time.Duration
	// Malformed is the text of a limit that makes no sense. Such a limit allows nothing.
	Malformed string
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
