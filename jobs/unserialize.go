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

// unserialize turns the one PHP-serialized value in data[start:] into JSON.
func unserialize(data []byte, start int) ([]byte, error) {
	u := unserializer{data: data, offset: start}
	root := &phpArray{values: make([]phpValue, 1)}
	if err := u.fill(phpSlot{root, 0}, 0); err != nil {
		return nil, err
	}
	if u.offset < len(data) {
		return nil, atByte(u.offset, errors.New("data after the end of the value"))
	}
	return root.values[0].toJSON(), nil
}

// fill reads the next value into slot, which lies inside depth containers.
func (u *unserializer) fill(slot phpSlot, depth int) error {
	tag, err := u.peek()
	if err != nil {
		return err
	}
	// PHP numbers every value except R:, and no key.
	if tag != 'R' {
		u.slots = append(u.slots, slot)
	}
	slot.array.values[slot.position] = phpValue{}

	var value phpValue
	switch tag {
	case 'a', 'O':
		value, err = u.container(tag, depth+1)
	case 'r', 'R':
		value, err = u.reference(tag)
	case 'E':
		err = atByte(u.offset, errors.New("an enum case, whose value only PHP can look up"))
	case 'C':
		err = atByte(u.offset, errors.New("a Serializable object, which only its own class can read"))
	default:
		value.scalar, err = u.scalar(tag)
	}
	slot.array.values[slot.position] = value
	return err
}

func (u *unserializer) container(tag byte, depth int) (phpValue, error) {
	start := u.offset
	if depth > MaxPayloadDepth {
		return phpValue{}, atByte(start, errPayloadTooDeep)
	}
	count, err := u.containerHeader(tag)
	if err != nil {
		return phpValue{}, err
	}

	array := &phpArray{isObject: tag == 'O'}
	properties := phpProperties{}
	for i := range count {
		keyStart := u.offset
		if next, _ := u.peek(); next == '}' {
			return phpValue{}, atByte(keyStart, fmt.Errorf("found %d of the %d elements declared", i, count))
		}
		key, err := u.key()
		if err != nil {
			return phpValue{}, err
		}
		if array.isObject {
			if key, err = properties.plainName(key); err != nil {
				return phpValue{}, atByte(keyStart, err)
			}
		}
		if !utf8.ValidString(key) {
			return phpValue{}, atByte(keyStart, fmt.Errorf("a key with %w", errPayloadNotUTF8))
		}
		if err := u.fill(phpSlot{array, array.place(phpJSONString(key))}, depth); err != nil {
			return phpValue{}, err
		}
	}
	if err := u.expect("}"); err != nil {
		return phpValue{}, err
	}
	value, err := array.seal()
	if err != nil {
		return phpValue{}, atByte(start, fmt.Errorf("as JSON, this value is %w", err))
	}
	return value, nil
}

// containerHeader reads `a:COUNT:{` or `O:LENGTH:"CLASS":COUNT:{` and returns the count.
func (u *unserializer) containerHeader(tag byte) (int, error) {
	start := u.offset
	if err := u.expectTag(); err != nil {
		return 0, err
	}
	if tag == 'O' {
		class, err := u.quoted(':')
		if err != nil {
			return 0, err
		}
		if len(class) == 0 {
			return 0, atByte(start, errors.New("an object without a class name"))
		}
		name := string(class)
		if slices.ContainsFunc(opaquePHPClasses, func(opaque string) bool { return strings.EqualFold(opaque, name) }) {
			return 0, atByte(start, fmt.Errorf("an object of class %s, whose internal slots only PHP can read", name))
		}
	}
	count, err := u.size("element count")
	if err != nil {
		return 0, err
	}
	return count, u.expect("{")
}

func (u *unserializer) key() (string, error) {
	switch tag, err := u.peek(); {
	case err != nil:
		return "", err
	case tag == 'i':
		return u.integer()
	case tag == 's':
		return u.text()
	default:
		return "", atByte(u.offset, errors.New("a key that is neither an integer nor a string"))
	}
}

// reference returns the earlier value that r: (the same object) or R: (a PHP reference) names.
func (u *unserializer) reference(tag byte) (phpValue, error) {
	start := u.offset
	_, digits, err := u.token("reference", decimalDigits)
	if err != nil {
		return phpValue{}, err
	}
	number, err := strconv.Atoi(string(digits))
	if err != nil || number < 1 || number > len(u.slots) {
		return phpValue{}, atByte(start, errors.New("a reference to a value that does not exist"))
	}
	slot := u.slots[number-1]
	value := slot.array.values[slot.position]
	if value == (phpValue{}) {
		return phpValue{}, atByte(start, errors.New("a reference cycle, which has no JSON form"))
	}
	if tag == 'r' && (value.array == nil || !value.array.isObject) {
		return phpValue{}, atByte(start, errors.New("an object reference to a value that is not an object"))
	}
	return value, nil
}

// phpProperties maps the plain names of one object's properties to their serialized names.
type phpProperties map[string]string

// plainName drops the "\0*\0" or "\0Class\0" that marks a protected or private property.
func (p phpProperties) plainName(serialized string) (string, error) {
	name := serialized
	if scoped, ok := strings.CutPrefix(serialized, "\x00"); ok {
		if _, name, ok = strings.Cut(scoped, "\x00"); !ok {
			return "", errors.New("a malformed property name")
		}
	}
	if earlier, ok := p[name]; ok && earlier != serialized {
		return "", fmt.Errorf("two properties share the name %q", payloadExcerpt(name, 40))
	}
	p[name] = serialized
	return name, nil
}
