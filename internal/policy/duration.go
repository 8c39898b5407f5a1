package policy

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

var spaceAtUnit = regexp.MustCompile(` *([a-z]+) *`)

// ParseDuration reads seconds, days such as 1d, or what time.ParseDuration does. An empty value is zero.
func ParseDuration(what, value string) (time.Duration, error) {
	spelled := cmp.Or(spaceAtUnit.ReplaceAllString(strings.ToLower(strings.TrimSpace(value)), "$1"), "0")
	scale := time.Duration(1)
	if days, found := strings.CutSuffix(spelled, "d"); found && !strings.ContainsAny(days, "hms") {
		spelled, scale = days+"h", 24
	} else if strings.Trim(spelled, "0123456789.") == "" {
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 || d > math.MaxInt64/scale {
		return 0, fmt.Errorf("%s is %q, but must be a time such as 90, 90s, 5m, 2h or 1d", what, value)
	}
	return d * scale, nil
}

// FormatDuration spells whole milliseconds in the largest unit that divides them.
func FormatDuration(d time.Duration) string {
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if d%unit == 0 {
			return fmt.Sprintf("%d%c", d/unit, "dhms"[i])
		}
	}
	return fmt.Sprintf("%dms", d.Milliseconds())
}
