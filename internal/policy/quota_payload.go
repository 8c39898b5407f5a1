package policy

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Measure returns the key of a job with this JSON payload, and the units that it takes. An error means that it can never run.
func (q *Quota) Measure(payload []byte) (key string, units int64, err error) {
	units = 1
	if value := field(payload, q.Units); value != nil {
		if units = readUnits(value); units < 0 {
			return "", 0, fmt.Errorf("quota %s takes its units from %s, which is %.60s and not a list or a number from 0 up", q.Name, q.Units, value)
		}
	}
	for _, w := range q.Windows {
		if units > w.Max {
			return "", 0, fmt.Errorf("it takes %d units, and quota %s allows only %s", units, q.Name, w)
		}
	}
	return ShortKey(readKey(field(payload, q.Per))), units, nil
}

// field follows a path such as shop.id, and returns nil for a value that is missing or null.
func field(value json.RawMessage, path string) json.RawMessage {
	if path == "" {
		return nil
	}
	for name := range strings.SplitSeq(path, ".") {
		var list []json.RawMessage
		if i, err := strconv.ParseUint(name, 10, 31); err == nil && json.Unmarshal(value, &list) == nil && int(i) < len(list) {
			value = list[i]
		} else {
			value = fields(value)[name]
		}
	}
	if string(value) == "null" {
		return nil
	}
	return value
}

// readUnits is negative for a value that is unreadable. PHP writes a list with gaps as an object.
func readUnits(value json.RawMessage) int64 {
	var list []json.RawMessage
	switch {
	case value[0] == '{':
		return int64(len(fields(value)))
	case value[0] == '[' && json.Unmarshal(value, &list) == nil:
		return int64(len(list))
	}
	n, err := strconv.ParseFloat(strings.Trim(string(value), `" `), 64)
	if err != nil || math.IsNaN(n) || n < 0 {
		return -1
	}
	return int64(min(math.Ceil(n), 1<<62))
}

// readKey gives one spelling to the values that JSON can write in several.
func readKey(value json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return ""
	}
	switch key := decoded.(type) {
	case string:
		return key
	case json.Number:
		return strings.TrimSuffix(string(key), ".0")
	}
	encoded, _ := json.Marshal(decoded) // it has just been decoded
	return string(encoded)
}

// ShortKey bounds a key at 160 bytes. A long one becomes its start and its digest, which is longer than any that is kept whole.
func ShortKey(key string) string {
	const longest = 128
	if len(key) <= longest {
		return key
	}
	return fmt.Sprintf("%s…%x", strings.ToValidUTF8(key[:80], "?"), sha256.Sum256([]byte(key)))
}
