package jobs

import (
	"slices"
	"strconv"
)

// phpArrayScanLimit is the number of keys up to which a scan is cheaper than an index.
const phpArrayScanLimit = 16

// phpValue is a PHP value on its way to JSON. The zero value is one that is still being read.
type phpValue struct {
	scalar string // JSON text
	array  *phpArray
}

// phpArray is PHP's ordered map. Keys are held as JSON strings, in which the integer 5 and
// the string "5" are one key, as they are in PHP.
type phpArray struct {
	keys   []string // nil as long as the keys are 0, 1, 2 and so on
	index  map[string]int
	values []phpValue

	isObject bool // a PHP object, which is never written as a list

	// Set by seal. References share arrays, so the JSON can be far larger than the tree.
	size, depth int
}

// place returns the position of key's value. A repeated key keeps its first position.
func (a *phpArray) place(key string) int {
	next := len(a.values)
	if a.keys == nil {
		if key == phpIndexKey(next) {
			a.values = append(a.values, phpValue{})
			return next
		}
		a.spellOutKeys()
	}
	if position := a.find(key); position >= 0 {
		return position
	}
	a.keys = append(a.keys, key)
	a.values = append(a.values, phpValue{})
	return next
}

func (a *phpArray) spellOutKeys() {
	a.keys = make([]string, len(a.values))
	for i := range a.keys {
		a.keys[i] = phpIndexKey(i)
	}
}

// find returns the position of key, or -1.
func (a *phpArray) find(key string) int {
	if len(a.keys) <= phpArrayScanLimit {
		return slices.Index(a.keys, key)
	}
	if a.index == nil {
		a.index = make(map[string]int, len(a.keys))
	}
	for i := len(a.index); i < len(a.keys); i++ {
		a.index[a.keys[i]] = i
	}
	if position, ok := a.index[key]; ok {
		return position
	}
	return -1
}

// seal ends the array: it settles whether it is a list and holds its JSON to the limits.
func (a *phpArray) seal() (phpValue, error) {
	a.index = nil
	switch {
	case !a.isObject && areListKeys(a.keys):
		a.keys = nil
	case a.keys == nil:
		a.spellOutKeys()
	}

	a.size, a.depth = len("[]")+max(len(a.values)-1, 0), 1
	for i, value := range a.values {
		if a.keys != nil {
			a.size += len(a.keys[i]) + len(":")
		}
		if value.array != nil {
			a.depth = max(a.depth, value.array.depth+1)
		}
		if a.size += value.jsonSize(); a.size > MaxPayloadSize {
			return phpValue{}, errPayloadTooLarge
		}
	}
	if a.depth > MaxPayloadDepth {
		return phpValue{}, errPayloadTooDeep
	}
	return phpValue{array: a}, nil
}

func phpIndexKey(index int) string {
	return `"` + strconv.Itoa(index) + `"`
}

func areListKeys(keys []string) bool {
	for i, key := range keys {
		if key != phpIndexKey(i) {
			return false
		}
	}
	return true
}

func (v phpValue) jsonSize() int {
	if v.array != nil {
		return v.array.size
	}
	return len(v.scalar)
}

func (v phpValue) toJSON() []byte {
	return v.appendJSON(make([]byte, 0, v.jsonSize()))
}

func (v phpValue) appendJSON(out []byte) []byte {
	if v.array == nil {
		return append(out, v.scalar...)
	}
	brackets := "[]"
	if v.array.keys != nil {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, value := range v.array.values {
		if i > 0 {
			out = append(out, ',')
		}
		if v.array.keys != nil {
			out = append(append(out, v.array.keys[i]...), ':')
		}
		out = value.appendJSON(out)
	}
	return append(out, brackets[1])
}
