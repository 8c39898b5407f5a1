package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// MaxPayloadSize is the most bytes a payload may take, both as stored and as JSON.
	MaxPayloadSize = 16 << 20

	// MaxPayloadDepth is how deeply a payload's lists and objects may nest; `[]` has depth 1.
	// It is the deepest value that PHP's json_encode writes by default.
	MaxPayloadDepth = 512
)

const (
	emptyPayload  = "[]"
	jsonSpace     = " \t\r\n"
	byteOrderMark = "\xef\xbb\xbf"
)

var (
	errPayloadTooLarge = fmt.Errorf("larger than the limit of %d bytes", MaxPayloadSize)
	errPayloadTooDeep  = fmt.Errorf("nested deeper than the limit of %d levels", MaxPayloadDepth)
	errPayloadScalar   = errors.New("a bare scalar instead of an object or a list")
)

// DecodePayload reads a job's payload column, which holds JSON or PHP-serialized data, and
// returns a JSON object or list. JSON comes back as a slice of stored, without the whitespace
// or byte order mark around it. Empty text and null give `[]`.
//
// A bare scalar, unreadable text and anything past MaxPayloadSize or MaxPayloadDepth give an
// error with the cause and its offset in stored.
func DecodePayload(stored []byte) (json.RawMessage, error) {
	if len(stored) > MaxPayloadSize {
		return nil, fmt.Errorf("unreadable payload of %d bytes: %w", len(stored), atByte(MaxPayloadSize, errPayloadTooLarge))
	}
	stored = bytes.TrimRight(stored, jsonSpace)
	payload := bytes.TrimLeft(stored, jsonSpace)
	payload = bytes.TrimLeft(bytes.TrimPrefix(payload, []byte(byteOrderMark)), jsonSpace)
	start := len(stored) - len(payload)

	var err error
	switch {
	case len(payload) == 0:
		return json.RawMessage(emptyPayload), nil
	case looksSerialized(payload):
		if payload, err = unserialize(stored, start); err != nil {
			return nil, fmt.Errorf("unreadable PHP-serialized payload: %w", err)
		}
	default:
		if err = checkPayloadJSON(payload, start); err != nil {
			return nil, fmt.Errorf("unreadable JSON payload: %w", err)
		}
	}

	switch payload[0] {
	case '{', '[':
		return payload, nil
	case 'n':
		return json.RawMessage(emptyPayload), nil
	default:
		return nil, fmt.Errorf("unreadable payload: %w", atByte(start, errPayloadScalar))
	}
}

// looksSerialized reports whether text opens with a PHP type tag, as no JSON text does.
func looksSerialized(text []byte) bool {
	if len(text) < 2 {
		return false
	}
	isLetter := 'a' <= text[0] && text[0] <= 'z' || 'A' <= text[0] && text[0] <= 'Z'
	return isLetter && (text[1] == ':' || text[1] == ';')
}

// atByte places the cause of a refusal, counting from 0.
func atByte(offset int, cause error) error {
	return fmt.Errorf("at byte %d: %w", offset, cause)
}

// payloadExcerpt shortens text that came from a payload, since errors end up in log rows.
func payloadExcerpt(text string, maxRunes int) string {
	if start := fmt.Sprintf("%.*s", maxRunes, text); start != text {
		return start + "..."
	}
	return text
}
