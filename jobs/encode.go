package jobs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// EncodePayload returns the text that the plugin would store for v, which is marshalled with
// encoding/json first. The result matches PHP's json_encode byte for byte, so a unique job has
// the same hash whichever side dispatched it. Nil gives `[]`.
//
// It refuses a bare scalar, a value past MaxPayloadSize or MaxPayloadDepth, and an integer that
// PHP would round.
func EncodePayload(v any) ([]byte, error) {
	payload, err := encodeLikePHP(v)
	if err != nil {
		return nil, fmt.Errorf("encode payload: %w", err)
	}
	return payload, nil
}

func encodeLikePHP(v any) ([]byte, error) {
	var marshalled bytes.Buffer
	encoder := json.NewEncoder(&marshalled)
	encoder.SetEscapeHTML(false) // PHP does not write these escapes, so they must not count as size
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	text := bytes.TrimSpace(marshalled.Bytes())
	switch {
	case string(text) == "null":
		return []byte(emptyPayload), nil
	case text[0] != '{' && text[0] != '[':
		return nil, errPayloadScalar
	case len(text) > MaxPayloadSize:
		return nil, errPayloadTooLarge
	}
	if offset, cause := findPHPRefusal(text); cause != nil {
		return nil, atByte(offset, cause)
	}
	value, err := readJSONLikePHP(newPayloadDecoder(text))
	if err != nil {
		return nil, err
	}
	return value.toJSON(), nil
}

// readJSONLikePHP reads the next value as json_decode does when it is asked for arrays.
// The text has just been encoded, so the decoder cannot fail.
func readJSONLikePHP(decoder *json.Decoder) (_ phpValue, err error) {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		array := new(phpArray)
		for i := 0; decoder.More(); i++ {
			key := nextMemberKey(decoder, token == '{', i)
			position := array.place(phpJSONString(key))
			if array.values[position], err = readJSONLikePHP(decoder); err != nil {
				return phpValue{}, err
			}
		}
		_, _ = decoder.Token()
		return array.seal()
	case json.Number:
		number, err := phpJSONNumber(token.String())
		return phpValue{scalar: number}, err
	case string:
		return phpValue{scalar: phpJSONString(token)}, nil
	case bool:
		return phpValue{scalar: strconv.FormatBool(token)}, nil
	default:
		return phpValue{scalar: "null"}, nil
	}
}

// phpJSONNumber rewrites a JSON number as PHP would after reading it.
func phpJSONNumber(literal string) (string, error) {
	if integer, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return strconv.FormatInt(integer, 10), nil
	}
	number, err := strconv.ParseFloat(literal, 64)
	if err != nil {
		return "", fmt.Errorf("the number %s is too large for PHP", payloadExcerpt(literal, 40))
	}
	// encoding/json writes whole floats below 1e21 as integers, and those lose no digits.
	if !strings.ContainsAny(literal, ".eE") && literal != strconv.FormatFloat(number, 'f', -1, 64) {
		return "", fmt.Errorf("the integer %s is beyond int64 and PHP would round it; send it as a string", payloadExcerpt(literal, 40))
	}
	return phpJSONFloat(number), nil
}

// phpJSONString quotes valid UTF-8 as json_encode does with no flags.
func phpJSONString(text string) string {
	const (
		escaped = "\"\\/\b\f\n\r\t"
		letters = `"\/bfnrt`
		hex     = "0123456789abcdef"
	)
	var out strings.Builder
	out.Grow(len(text) + len(`""`))
	out.WriteByte('"')
	for _, r := range text {
		if r >= ' ' && r < utf8.RuneSelf && r != '"' && r != '\\' && r != '/' {
			out.WriteByte(byte(r))
			continue
		}
		if i := strings.IndexRune(escaped, r); i >= 0 {
			out.Write([]byte{'\\', letters[i]})
			continue
		}
		var units [2]uint16
		for _, u := range utf16.AppendRune(units[:0], r) {
			out.Write([]byte{'\\', 'u', hex[u>>12], hex[u>>8&0xf], hex[u>>4&0xf], hex[u&0xf]})
		}
	}
	out.WriteByte('"')
	return out.String()
}

// phpJSONFloat writes a finite number as json_encode does at the default serialize_precision:
// the shortest digits that read back the same, with an exponent outside [0.0001, 1e17).
func phpJSONFloat(number float64) string {
	if size := math.Abs(number); size == 0 || size >= 1e-4 && size < 1e17 {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(number, 'e', -1, 64), "e")
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	return mantissa + "e" + exponent[:1] + strings.TrimLeft(exponent[1:], "0")
}
