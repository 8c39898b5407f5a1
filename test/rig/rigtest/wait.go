package rigtest

import (
	"testing"
	"time"
)

// WaitTimeout is generous because a passing test never waits for it, and CI machines stall.
const WaitTimeout = time.Minute

const shortestPause, longestPause = 10 * time.Millisecond, 200 * time.Millisecond

// WaitFor polls cond on the test's goroutine until it holds. After WaitTimeout it fails the test
// with "timed out waiting for" and what.
func WaitFor(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for start := time.Now(); !cond(); {
		waited := time.Since(start)
		if waited > WaitTimeout {
			t.Fatalf("timed out waiting for %s", what)
		}
		// Many tests wait at once, and eager polls would take the processor from those that work.
		time.Sleep(min(max(waited/5, shortestPause), longestPause))
	}
}
