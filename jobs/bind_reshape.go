package jobs

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
)

// payloadReshaper rewrites a payload so that each container is the list or object that its Go
// type wants. PHP has one type for both, and writes a list whenever the keys are 0 to n-1.
// Likewise each number becomes the number or the string that is wanted.
type payloadReshaper struct {
	source  []byte // valid JSON, so that the decoder cannot fail
	decoder *json.Decoder
	out     []byte

	// encoding/json leaves list indexes and map keys out of its errors, so the first value
	// that does not fit is noted here with its whole path.
	path     []string
	mismatch error
}

// value rewrites the next value for target. A nil target takes anything.
func (r *payloadReshaper) value(target reflect.Type) {
	for target != nil && target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	next := r.peek()
	if (next == '[' || next == '{') && isPlainContainer(target) {
		r.container(target, next == '{')
		return
	}

	text, err := respellNumber(nextValue(r.decoder), target)
	if err != nil && r.mismatch == nil {
		r.mismatch = describeMismatch(r.path, err)
	}
	r.out = append(r.out, text...)
	if next != 'n' {
		r.noteMismatch(text, target)
	}
}

func (r *payloadReshaper) container(target reflect.Type, keyed bool) {
	_, _ = r.decoder.Token()
	wantsList := target.Kind() == reflect.Slice || target.Kind() == reflect.Array
	brackets, otherShape := "{}", "[]"
	if wantsList {
		brackets, otherShape = otherShape, brackets
	}

	start, fits := len(r.out), true
	r.out = append(r.out, brackets[0])
	for i := 0; r.decoder.More(); i++ {
		key := nextMemberKey(r.decoder, keyed, i)
		if i > 0 {
			r.out = append(r.out, ',')
		}
		if !wantsList {
			r.out = append(append(r.out, phpJSONString(key)...), ':')
		}
		member, known := memberType(target, key)
		switch {
		case wantsList && key != strconv.Itoa(i):
			fits = false
		case !keyed && i == 0 && !known:
			fits = false // ignoring a whole list as unknown keys would hide the mistake
		}
		if !fits {
			member = nil
		}
		r.path = append(r.path, key)
		r.value(member)
		r.path = r.path[:len(r.path)-1]
	}
	r.out = append(r.out, brackets[1])
	if !fits {
		// The shape alone makes the decode fail.
		r.out = append(r.out[:start], otherShape...)
		r.noteMismatch([]byte(otherShape), target)
	}
	_, _ = r.decoder.Token()
}

// peek returns the first byte of the next value.
func (r *payloadReshaper) peek() byte {
	return bytes.TrimLeft(r.source[r.decoder.InputOffset():], jsonSpace+",:")[0]
}

func (r *payloadReshaper) noteMismatch(text []byte, target reflect.Type) {
	if target == nil || target.Kind() == reflect.Interface || r.mismatch != nil {
		return
	}
	if err := json.Unmarshal(text, reflect.New(target).Interface()); err != nil {
		r.mismatch = describeMismatch(r.path, err)
	}
}

// isPlainContainer reports whether encoding/json itself fills target member by member.
func isPlainContainer(target reflect.Type) bool {
	if target == nil {
		return false
	}
	switch target.Kind() {
	case reflect.Struct, reflect.Map, reflect.Slice, reflect.Array:
		return !decodesItself(target)
	default:
		return false
	}
}

func decodesItself(target reflect.Type) bool {
	pointer := reflect.PointerTo(target)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
