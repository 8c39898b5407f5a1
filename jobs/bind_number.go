package jobs

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// exactNumber is a number as JSON spells it. Text such as "007" or " 7" says more than that.
var exactNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)

func isNumeric(target reflect.Type) bool {
	return target.Kind() >= reflect.Int && target.Kind() <= reflect.Float64
}

// respellNumber quotes or unquotes a JSON value as target wants it, since WordPress hands ids about as strings.
// The digits stay as they are. Any other value comes back unchanged, also with an error.
func respellNumber(value json.RawMessage, target reflect.Type) (json.RawMessage, error) {
	var text string
	switch {
	case target == nil || decodesItself(target):
		return value, nil
	case target.Kind() == reflect.String && exactNumber.Match(value):
		return fmt.Appendf(nil, `"%s"`, value), nil
	case !isNumeric(target) || value[0] != '"' || json.Unmarshal(value, &text) != nil:
		return value, nil
	case !exactNumber.MatchString(text) || wouldRound(text, target):
		return value, fmt.Errorf("found string %q, want %s", payloadExcerpt(text, 40), target)
	}
	return json.RawMessage(text), nil
}

// wouldRound reports a whole number that a float cannot hold, such as a long id.
func wouldRound(number string, target reflect.Type) bool {
	if target.Kind() < reflect.Float32 || strings.ContainsAny(number, ".eE") {
		return false
	}
	held, _ := strconv.ParseFloat(number, target.Bits()) // one that is out of range gives an infinity
	return strconv.FormatFloat(held, 'f', 0, target.Bits()) != number
}
