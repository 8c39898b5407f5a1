package policy

import "time"

// Backoff is one of the plugin's named strategies, or a list of delays.
type Backoff struct {
	Strategy string
	Delays   []time.Duration
}

func (b Backoff) isZero() bool {
	return b.Strategy == "" && len(b.Delays) == 0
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
