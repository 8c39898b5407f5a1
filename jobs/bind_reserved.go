package jobs

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
)

// reservedPayloadKeys hold the plugin's own bookkeeping at the top level of a payload.
var reservedPayloadKeys = []string{"__queuety_runtime", "__chain_catch"}

// hideReservedKeys returns payload without the reserved keys; the other members keep their
// order and text. Adding a key turned a list or an empty payload into an object, so what is
// left with the keys 0 to n-1 becomes a list again.
func hideReservedKeys(payload []byte) []byte {
	if !mayHoldReservedKey(payload) || !json.Valid(payload) {
		return payload
	}
	decoder := newPayloadDecoder(payload)
	_, _ = decoder.Token()
	var members, values [][]byte
	found, isList := false, true
	for decoder.More() {
		start := decoder.InputOffset()
		key, value := nextMemberKey(decoder, true, 0), nextValue(decoder)
		if slices.Contains(reservedPayloadKeys, key) {
			found = true
			continue
		}
		isList = isList && key == strconv.Itoa(len(values))
		members = append(members, bytes.TrimLeft(payload[start:decoder.InputOffset()], jsonSpace+","))
		values = append(values, value)
	}
	switch {
	case !found:
		return payload
	case isList:
		return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
	default:
		return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
	}
}

// mayHoldReservedKey is a quick search that spares most payloads a second parse.
func mayHoldReservedKey(payload []byte) bool {
	if !bytes.HasPrefix(payload, []byte("{")) {
		return false
	}
	holds := func(text string) bool { return bytes.Contains(payload, []byte(text)) }
	// These escapes could spell any character of a reserved key.
	return slices.ContainsFunc(reservedPayloadKeys, holds) || holds(`\u005`) || holds(`\u006`) || holds(`\u007`)
}
