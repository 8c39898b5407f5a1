package policy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

func TestBackoffDelay(t *testing.T) {
	t.Parallel()
	attempts := []int{1, 2, 3, 6, 7, 255}
	exponential := []int{60, 120, 240, 1920, 3600, 3600}
	linear := []int{60, 120, 180, 360, 420, 15300}
	fixed := []int{60, 60, 60, 60, 60, 60}

	// backoff is as PHP gives it, in JSON.
	for _, c := range []struct {
		backoff, site string
		want          []int
	}{
		{`"exponential"`, "fixed", exponential},
		{`"linear"`, "fixed", linear},
		{`"fixed"`, "linear", fixed},
		{`null`, "linear", linear},
		{`7`, "linear", linear},
		{`"Fixed"`, "linear", linear},
		{`null`, "unknown", exponential},
		{`""`, "", exponential},
		{`[5, 0, 30]`, "fixed", []int{5, 0, 30, 30, 30, 30}},
		{`["5", 1.9, -3]`, "fixed", []int{5, 1, 0, 0, 0, 0}},
		{`[]`, "fixed", []int{0, 0, 0, 0, 0, 0}},
	} {
		var got []int
		for _, attempt := range attempts {
			got = append(got, int(policy.ReadBackoff([]byte(c.backoff)).Delay(attempt, c.site)/time.Second))
		}
		assert.Equal(t, c.want, got, "%s on a site with %q", c.backoff, c.site)
	}
}
