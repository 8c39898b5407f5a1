package jobs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// bindPayload fills into, a pointer to a handler's zero argument, from DecodePayload's result.
func bindPayload(payload json.RawMessage, into any) error {
	return bind("payload", hideReservedKeys(payload), into)
}

// bind decodes the JSON of a PHP value. Its errors call that value what.
func bind(what string, payload json.RawMessage, into any) error {
	if err := newPayloadDecoder(payload).Decode(into); err == nil {
		return nil
	} else if !json.Valid(payload) { // as a middleware may leave it
		return fmt.Errorf("%s is not JSON: %w", what, err)
	}

	target := reflect.ValueOf(into).Elem()
	reshaper := payloadReshaper{source: payload, decoder: newPayloadDecoder(payload)}
	reshaper.value(target.Type())
	target.SetZero() // the failed attempt filled part of it
	if err := newPayloadDecoder(reshaper.out).Decode(into); err != nil {
		return fmt.Errorf("%s does not fit %s: %w", what, target.Type(), cmp.Or(reshaper.mismatch, describeMismatch(nil, err)))
	}
	return nil
}

// describeMismatch restates an error from encoding/json about the value at path.
func describeMismatch(path []string, err error) error {
	cause := payloadExcerpt(err.Error(), 200)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found := mismatch.Value
		if found == "array" {
			found = "list"
		}
		cause = fmt.Sprintf("found %s, want %s", payloadExcerpt(found, 40), mismatch.Type)
		if mismatch.Field != "" {
			path = append(path[:len(path):len(path)], mismatch.Field)
		}
	}
	if len(path) == 0 {
		return errors.New(cause)
	}
	return fmt.Errorf("field %q: %s", payloadExcerpt(strings.Join(path, "."), 120), cause)
}
