package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/queuety-worker/queuety-worker/jobs"
)

// Field picks the payloads that have exactly this value at a path, such as order.id. The zero Field picks all.
type Field struct{ Path, Value string }

// ParseField reads FIELD=VALUE, either of which may be in quotes. An empty text gives the zero Field.
func ParseField(what, text string) (Field, error) {
	path, value, hasValue := strings.Cut(text, "=")
	field := Field{strings.NewReplacer("[", ".", "]", "").Replace(unquoted(path)), unquoted(value)}
	if text != "" && (!hasValue || field.Path == "" || strings.TrimSpace(value) == "") {
		return Field{}, fmt.Errorf(`%s is %q, but must be a field and its value, such as order_id=36, customer.email=ann@example.com or note=""`, what, text)
	}
	return field, nil
}

func unquoted(text string) (plain string) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &plain) == nil {
		return plain
	}
	return text
}

func (f Field) likePattern() string {
	if _, err := strconv.ParseFloat(f.Value, 64); err == nil && strings.Contains(f.Value, ".") {
		return "%" // 12.50 may be stored as 12.5
	}
	return likePattern(f.Value)
}

func (f Field) isIn(stored []byte) bool {
	if f.Path == "" {
		return true
	}
	payload, err := jobs.DecodePayload(stored)
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	var root any
	return err == nil && decoder.Decode(&root) == nil && f.isAt(root, f.Path+".")
}

// isAt takes a path whose every step ends in a dot. A list is entered by a position, or else at each of its items.
func (f Field) isAt(node any, path string) bool {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node { // a key may have dots of its own
			if rest, isStep := strings.CutPrefix(path, key+"."); isStep && f.isAt(child, rest) {
				return true
			}
		}
		return false
	case []any:
		step, rest, _ := strings.Cut(path, ".")
		if i, err := strconv.Atoi(step); err == nil {
			return i >= 0 && i < len(node) && f.isAt(node[i], rest)
		}
		return slices.ContainsFunc(node, func(item any) bool { return f.isAt(item, path) })
	case json.Number:
		return path == "" && withoutTrailingZeros(node.String()) == withoutTrailingZeros(f.Value)
	case nil:
		return path == "" && f.Value == "null"
	}
	return path == "" && fmt.Sprint(node) == f.Value
}

// withoutTrailingZeros lets numbers be compared as text, since a float would round a long id.
func withoutTrailingZeros(number string) string {
	if !strings.Contains(number, ".") || strings.ContainsAny(number, "eE") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}
