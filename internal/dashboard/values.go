package dashboard

import (
	"strings"
	"time"
)

// convert never returns nil, which JSON would spell null.
func convert[From, To any](all []From, one func(From) To) []To {
	converted := make([]To, len(all))
	for i, from := range all {
		converted[i] = one(from)
	}
	return converted
}

func orZero[T any](nullable *T) (value T) {
	if nullable != nil {
		value = *nullable
	}
	return value
}

// unix takes a time that was read off a clock so far ahead of UTC. It gives 0 for NULL and for the zero date.
func unix(t *time.Time, offset time.Duration) int64 {
	if orZero(t).IsZero() {
		return 0
	}
	return t.Add(-offset).Unix()
}

func cut(text *string, bytes int) string {
	whole := orZero(text)
	if len(whole) <= bytes {
		return whole
	}
	return strings.ToValidUTF8(whole[:bytes], "") + "… (cut)"
}
