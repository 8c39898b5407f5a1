package jobs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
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
func readJSONLikePHP(decoder *json.Decoder) (phpValue, error) {
	token, err := decoder.Token()
	if err != nil {
		return phpValue{}, err
	}
	switch token := token.(type) {
	case json.Delim:
		return readJSONMembersLikePHP(decoder, token == '{')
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

func readJSONMembersLikePHP(decoder *json.Decoder, keyed bool) (phpValue, error) {
	array := new(phpArray)
	for i := 0; decoder.More(); i++ {
		key, err := nextMemberKey(decoder, keyed, i)
		if err != nil {
			return phpValue{}, err
		}
		position := array.place(phpJSONString(key))
		if array.values[position], err = readJSONLikePHP(decoder); err != nil {
			return phpValue{}, err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return phpValue{}, err
	}
	return array.seal()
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
