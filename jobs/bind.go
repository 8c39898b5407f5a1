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
	payload, err := hideReservedKeys(payload)
	if err != nil {
		return fmt.Errorf("hide the payload's reserved keys: %w", err)
	}
	return bind("payload", payload, into)
}

// bind decodes the JSON of a PHP value. Its errors call that value what.
func bind(what string, payload json.RawMessage, into any) error {
	if newPayloadDecoder(payload).Decode(into) == nil {
		return nil
	}

	target := reflect.ValueOf(into).Elem()
	reshaper := payloadReshaper{source: payload, decoder: newPayloadDecoder(payload)}
	if err := reshaper.value(target.Type()); err != nil {
		return fmt.Errorf("reshape %s for %s: %w", what, target.Type(), err)
	}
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
