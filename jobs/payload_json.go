package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const unicodeEscapeSize = len(`\u0000`)

var (
	errPayloadNotUTF8       = errors.New("invalid UTF-8")
	errPayloadLoneSurrogate = errors.New("a UTF-16 surrogate escape without its pair")
)

// checkPayloadJSON accepts the JSON that both encoding/json and PHP's json_decode read.
// Offsets in its errors are moved by base, the position of text in the stored payload.
func checkPayloadJSON(text []byte, base int) error {
	if offset, cause := findPHPRefusal(text); cause != nil {
		return atByte(base+offset, cause)
	}
	if json.Valid(text) {
		return nil
	}
	// Only Unmarshal says where the fault is.
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return atByte(base+int(syntax.Offset)-1, syntax)
	}
	return err
}

// findPHPRefusal looks for what encoding/json lets through and PHP does not: deep nesting,
// invalid UTF-8 and lone surrogates. It leaves the rest of the syntax unchecked.
func findPHPRefusal(text []byte) (offset int, cause error) {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				return i, errPayloadNotUTF8
			}
			i += size - 1
		case inString:
			if c != '\\' {
				continue
			}
			first := escapedSurrogate(text[i:])
			if first == 0 {
				i++
				continue
			}
			if utf16.DecodeRune(first, escapedSurrogate(text[i+unicodeEscapeSize:])) == unicode.ReplacementChar {
				return i, errPayloadLoneSurrogate
			}
			i += 2*unicodeEscapeSize - 1
		case c == '[' || c == '{':
			if depth++; depth > MaxPayloadDepth {
				return i, errPayloadTooDeep
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return 0, nil
}

// escapedSurrogate returns the surrogate whose escape opens text, or 0 if there is none.
func escapedSurrogate(text []byte) rune {
	if len(text) < unicodeEscapeSize || text[0] != '\\' || text[1] != 'u' || (text[2] != 'd' && text[2] != 'D') {
		return 0
	}
	unit, err := strconv.ParseUint(string(text[2:unicodeEscapeSize]), 16, 16)
	if err != nil || !utf16.IsSurrogate(rune(unit)) {
		return 0
	}
	return rune(unit)
}

// newPayloadDecoder reads text without passing its numbers through float64.
func newPayloadDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder
}

// nextMemberKey returns the key that PHP gives a container's next member: the one that follows
// in an object (keyed), or the index in a list. Like nextValue, it is for valid JSON.
func nextMemberKey(decoder *json.Decoder, keyed bool, index int) string {
	if !keyed {
		return strconv.Itoa(index)
	}
	token, _ := decoder.Token()
	return token.(string)
}

func nextValue(decoder *json.Decoder) (text json.RawMessage) {
	_ = decoder.Decode(&text)
	return text
}
