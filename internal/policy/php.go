package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Reserved is what a payload's reserved keys say.
type Reserved struct {
	Settings Settings
	// ChainCatch reports that a PHP class is to be told when the job is buried.
	ChainCatch bool
}

// ReadReserved reads the reserved keys of a JSON payload. Like the plugin, it passes over values of the wrong type.
func ReadReserved(payload []byte) Reserved {
	if !bytes.Contains(payload, []byte(`"__queuety_runtime"`)) && !bytes.Contains(payload, []byte(`"__chain_catch"`)) {
		return Reserved{}
	}
	keys := fields(payload)
	runtime := fields(keys["__queuety_runtime"])
	return Reserved{
		ChainCatch: bytes.HasPrefix(keys["__chain_catch"], []byte(`"`)),
		Settings: Settings{
			MaxAttempts: int(min(positiveInt(runtime["max_attempts"]), math.MaxInt32)),
			Timeout:     Seconds(positiveInt(runtime["timeout_seconds"])),
			Backoff:     ReadBackoff(runtime["backoff"]),
			RateLimit:   ReadLimit(runtime["rate_limit"]),
		},
	}
}

// ReadBackoff reads a strategy's name or a list of seconds.
func ReadBackoff(value json.RawMessage) Backoff {
	var name string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &name) == nil {
		// Any name, even an empty one, overrules the sources after it.
		return Backoff{Strategy: cmp.Or(name, "unknown")}
	}
	var list []json.RawMessage
	if json.Unmarshal(value, &list) != nil || list == nil {
		return Backoff{}
	}
	delays := make([]time.Duration, max(len(list), 1))
	for i, seconds := range list {
		delays[i] = Seconds(castInt(seconds))
	}
	return Backoff{Delays: delays}
}

// ReadLimit reads a [max, seconds] pair. A missing value, null, false and [] are no limit.
func ReadLimit(value json.RawMessage) Limit {
	switch string(value) {
	case "", "null", "false", "[]":
		return Limit{}
	}
	var pair []json.RawMessage
	if json.Unmarshal(value, &pair) == nil && len(pair) >= 2 {
		if limit := NewLimit(castInt(pair[0]), Seconds(castInt(pair[1]))); limit.Malformed == "" {
			return limit
		}
	}
	return Limit{Malformed: fmt.Sprintf("%.60s", value)}
}

// fields splits a JSON object into a map, since a struct would match keys in any letter case.
func fields(object []byte) map[string]json.RawMessage {
	var keys map[string]json.RawMessage
	if json.Unmarshal(object, &keys) != nil {
		return nil
	}
	return keys
}

func positiveInt(value json.RawMessage) int64 {
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// castInt reads a number, which PHP code often holds in a string. Anything else is 0.
func castInt(value json.RawMessage) int64 {
	n, err := strconv.ParseFloat(strings.Trim(string(value), `" `), 64)
	if err != nil || math.IsNaN(n) {
		return 0
	}
	return int64(min(max(n, -1<<53), 1<<53))
}
