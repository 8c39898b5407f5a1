package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"unicode/utf8"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/native"
)

// GetOption reads one of the site's options from inside a handler, whose context ctx must be. Each call is a query,
// and no filter or cache of WordPress's has a say. found is false only if there is no such option.
//
// A PHP-serialized value is decoded into T as a payload is. WordPress stores all other values as text, so that is also
// read as a number or a bool if T is one. Empty text, which is how false and null are stored, gives T's zero value.
func GetOption[T any](ctx context.Context, name string) (value T, found bool, err error) {
	return readStored[T](ctx, fmt.Sprintf("the option %q", name),
		func(host attempt.Host[Request]) ([]byte, bool, error) { return host.Option(ctx, name) })
}

// GetPostMeta is [GetOption] for a post's meta. If the key has several values, it reads the first.
func GetPostMeta[T any](ctx context.Context, postID int64, key string) (value T, found bool, err error) {
	return readStored[T](ctx, fmt.Sprintf("the meta %q of post %d", key, postID),
		func(host attempt.Host[Request]) ([]byte, bool, error) { return host.PostMeta(ctx, postID, key) })
}

func readStored[T any](ctx context.Context, what string, read func(attempt.Host[Request]) ([]byte, bool, error)) (value T, found bool, err error) {
	var stored []byte
	s, err := native.ScopeOf[Request](ctx)
	if err == nil {
		stored, found, err = read(s.Host)
	}
	if err == nil && len(stored) > 0 {
		if stored, err = storedJSON(stored, reflect.TypeFor[T]()); err == nil {
			err = bind("the value", stored, &value)
		}
	}
	if err != nil {
		return *new(T), found, fmt.Errorf("read %s: %w", what, err)
	}
	return value, found, nil
}

// serializedValue is the test of WordPress's is_serialized, by which text such as "a:b" is only text.
var serializedValue = regexp.MustCompile(`^(?s:N;|[bid]:[0-9.E+-]+;|s:[0-9]+:.*";|[aOE]:[0-9]+:.*[;}])$`)

// storedJSON returns the JSON that a stored value stands for, to one who wants it as target.
func storedJSON(stored []byte, target reflect.Type) ([]byte, error) {
	if trimmed := bytes.Trim(stored, jsonSpace); looksSerialized(trimmed) && serializedValue.Match(trimmed) {
		return unserialize(trimmed, 0)
	}
	if !utf8.Valid(stored) {
		return nil, errors.New("the value is not UTF-8")
	}
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	switch text, kind := string(stored), target.Kind(); {
	case kind == reflect.Bool && (text == "0" || text == "1"):
		return fmt.Append(nil, text == "1"), nil
	case isNumeric(target) && exactNumber.MatchString(text):
		return stored, nil
	default:
		return []byte(phpJSONString(text)), nil
	}
}
