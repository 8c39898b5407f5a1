package rows

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// QuotaRule puts handlers under quotas. An operator's is named after its one quota, and that of a config() after its one handler.
type QuotaRule struct {
	Source   Source         `json:"-"`
	Name     string         `json:"-"`
	Quotas   []policy.Quota `json:"quotas"`
	Handlers []string       `json:"handlers"`
}

// Quota is a definition that is in force.
type Quota struct {
	policy.Quota
	Source   Source
	Handlers []string
	// Keep is the longest window of any definition with this name, since they share their counts.
	Keep time.Duration
}

// Meter names what is counted or held. It is a stored format.
type Meter string

// KeyMeter is that of one key of a quota.
func KeyMeter(quota, key string) Meter {
	return Meter(quota + ":" + key)
}

// KeyMeters returns the bounds of those of all its keys.
func KeyMeters(quota string) (first, last Meter) {
	return KeyMeter(quota, ""), Meter(quota + ";")
}

// QuotaMeter holds all keys of a quota. Like HandlerMeter, it sorts before those of keys and counts nothing.
func QuotaMeter(quota string) Meter {
	return Meter("!quota:" + quota)
}

// HandlerMeter holds a handler that has no quota.
func HandlerMeter(handler string) Meter {
	return Meter("!handler:" + policy.ShortKey(Fold(handler)))
}

// Charge is what an attempt takes from one quota.
type Charge struct {
	Quota *Quota
	Meter Meter
	Units int64
}

// Key returns the value of the job's field.
func (c Charge) Key() string {
	return string(c.Meter[len(c.Quota.Name)+1:])
}

// Tally is one consistent view of a meter.
type Tally struct {
	// Spent is the running total of the units of ended attempts. It starts again with each Series.
	Series, Spent int64
	// SinceEnd is the time since it last grew.
	SinceEnd time.Duration
	// Jobs and Units are those of the attempts that are not known to have ended.
	Jobs, Units int64
	HeldFor     time.Duration
	// TurnOf is the worker that has the key to itself, if any has.
	TurnOf int64
}

// SpendQuery asks for the oldest steps of a series within a window.
type SpendQuery struct {
	Series int64
	Window time.Duration
}

// Spend is a step of a running total.
type Spend struct {
	Before, After int64
	// LeavesIn is how much longer it is within the window.
	LeavesIn time.Duration
}

// QuotaUsage is the state of a quota.
type QuotaUsage struct {
	Quota
	// Keys are those that are held or in use, the longest wait first. More reports that there are others.
	Keys []KeyUsage
	More bool
}

// KeyUsage is the state of one key.
type KeyUsage struct {
	Key string
	// Used has the units for each of the quota's windows, those of running jobs included.
	Used    []int64
	Running int64
	HeldFor time.Duration
	// Cause is what keeps a job of one unit from starting, if anything does: a window, "hold" or "concurrent".
	Cause string
	Wait  time.Duration
}
