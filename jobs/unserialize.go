package jobs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// opaquePHPClasses serialize numbered internal slots, which would pass for properties.
var opaquePHPClasses = []string{
	"ArrayObject", "ArrayIterator", "RecursiveArrayIterator",
	"SplDoublyLinkedList", "SplQueue", "SplStack", "SplObjectStorage",
}

// unserializer walks PHP-serialized data. The phpserialize library trusts counts and lengths,
// recurses without limit and knows no references, so it only sees scalars checked here.
type unserializer struct {
	data   []byte
	offset int
	slots  []phpSlot
}

// phpSlot is what r: and R: point at. It is a place, not a value: once a repeated key has
// overwritten the place, a reference finds the newer value.
type phpSlot struct {
	array    *phpArray
	position int
}

// refusal is the panic that ends a walk from any depth, as in encoding/gob. It never leaves unserialize.
type refusal struct{ cause error }

func refuse(offset int, format string, args ...any) refusal {
	return refusal{atByte(offset, fmt.Errorf(format, args...))}
}

// unserialize turns the one PHP-serialized value in data[start:] into JSON.
func unserialize(data []byte, start int) (_ []byte, err error) {
	defer func() {
		thrown := recover()
		if refused, ok := thrown.(refusal); ok {
			err = refused.cause
		} else if thrown != nil {
			panic(thrown)
		}
	}()
	u := unserializer{data: data, offset: start}
	root := &phpArray{values: make([]phpValue, 1)}
	u.fill(phpSlot{root, 0}, 0)
	if u.offset < len(data) {
		return nil, atByte(u.offset, errors.New("data after the end of the value"))
	}
	return root.values[0].toJSON(), nil
}

// fill reads the next value into slot, which lies inside depth containers.
func (u *unserializer) fill(slot phpSlot, depth int) {
	tag := u.peek()
	// PHP numbers every value except R:, and no key.
	if tag != 'R' {
		u.slots = append(u.slots, slot)
	}
	slot.array.values[slot.position] = phpValue{}

	var value phpValue
	switch tag {
	case 'a', 'O':
		value = u.container(tag, depth+1)
	case 'r', 'R':
		value = u.reference(tag)
	case 'E':
		panic(refuse(u.offset, "an enum case, whose value only PHP can look up"))
	case 'C':
		panic(refuse(u.offset, "a Serializable object, which only its own class can read"))
	default:
		value.scalar = u.scalar(tag)
	}
	slot.array.values[slot.position] = value
}

// container reads `a:COUNT:{...}` or `O:LENGTH:"CLASS":COUNT:{...}`.
func (u *unserializer) container(tag byte, depth int) phpValue {
	start := u.offset
	if depth > MaxPayloadDepth {
		panic(refuse(start, "%w", errPayloadTooDeep))
	}
	u.expectTag()
	if tag == 'O' {
		checkClass(start, string(u.quoted(':')))
	}
	count := u.size("element count")
	u.expect("{")

	array := &phpArray{isObject: tag == 'O'}
	properties := phpProperties{}
	for i := range count {
		keyStart := u.offset
		if u.peek() == '}' {
			panic(refuse(keyStart, "found %d of the %d elements declared", i, count))
		}
		key := u.key()
		if array.isObject {
			key = properties.plainName(keyStart, key)
		}
		if !utf8.ValidString(key) {
			panic(refuse(keyStart, "a key with %w", errPayloadNotUTF8))
		}
		u.fill(phpSlot{array, array.place(phpJSONString(key))}, depth)
	}
	u.expect("}")

	value, err := array.seal()
	if err != nil {
		panic(refuse(start, "as JSON, this value is %w", err))
	}
	return value
}

func checkClass(start int, name string) {
	if name == "" {
		panic(refuse(start, "an object without a class name"))
	}
	if slices.ContainsFunc(opaquePHPClasses, func(opaque string) bool { return strings.EqualFold(opaque, name) }) {
		panic(refuse(start, "an object of class %s, whose internal slots only PHP can read", name))
	}
}

func (u *unserializer) key() string {
	switch u.peek() {
	case 'i':
		return u.integer()
	case 's':
		return u.text()
	default:
		panic(refuse(u.offset, "a key that is neither an integer nor a string"))
	}
}

// reference returns the earlier value that r: (the same object) or R: (a PHP reference) names.
func (u *unserializer) reference(tag byte) phpValue {
	start := u.offset
	number, err := strconv.Atoi(string(u.body("reference", decimalDigits)))
	if err != nil || number < 1 || number > len(u.slots) {
		panic(refuse(start, "a reference to a value that does not exist"))
	}
	slot := u.slots[number-1]
	value := slot.array.values[slot.position]
	if value == (phpValue{}) {
		panic(refuse(start, "a reference cycle, which has no JSON form"))
	}
	if tag == 'r' && (value.array == nil || !value.array.isObject) {
		panic(refuse(start, "an object reference to a value that is not an object"))
	}
	return value
}

// phpProperties maps the plain names of one object's properties to their serialized names.
type phpProperties map[string]string

// plainName drops the "\0*\0" or "\0Class\0" that marks a protected or private property.
func (p phpProperties) plainName(start int, serialized string) string {
	name := serialized
	if scoped, ok := strings.CutPrefix(serialized, "\x00"); ok {
		if _, name, ok = strings.Cut(scoped, "\x00"); !ok {
			panic(refuse(start, "a malformed property name"))
		}
	}
	if earlier, ok := p[name]; ok && earlier != serialized {
		panic(refuse(start, "two properties share the name %q", payloadExcerpt(name, 40)))
	}
	p[name] = serialized
	return name
}
