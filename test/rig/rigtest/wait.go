package rigtest

import (
	"testing"
	"time"
)

const (
	// waitTimeout is generous because a passing test never waits for it, and CI machines stall.
	waitTimeout  = time.Minute
	waitInterval = 10 * time.Millisecond
)

// WaitFor polls cond on the test's goroutine until it holds. After a minute it fails the test
// with "timed out waiting for" and what.
func WaitFor(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for !cond() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(waitInterval)
	}
}
