package cron

import (
	"bytes"
	"strconv"
)

// deepestValue is the nesting at which PHP gives up too.
const deepestValue = 4096

// serialized is what remains of PHP-serialized data. It steps over values that it does not decode,
// so that an event's arguments, whatever they hold, cannot make another event unreadable.
type serialized struct {
	rest     []byte
	isBroken bool
}

func (s *serialized) fail() {
	s.rest, s.isBroken = nil, true
}

func (s *serialized) has(prefix string) bool {
	return bytes.HasPrefix(s.rest, []byte(prefix))
}

func (s *serialized) expect(literal string) {
	if s.has(literal) {
		s.rest = s.rest[len(literal):]
	} else {
		s.fail()
	}
}

// until returns what comes before that byte, and steps over both.
func (s *serialized) until(end byte) []byte {
	before, after, found := bytes.Cut(s.rest, []byte{end})
	if s.rest = after; !found {
		s.fail()
	}
	return before
}

// size reads `DIGITS:`, a count or a length.
func (s *serialized) size() int {
	size, err := strconv.Atoi(string(s.until(':')))
	if err != nil || size < 0 || size >= len(s.rest) {
		s.fail()
		return 0
	}
	return size
}

// enclosed reads `LENGTH:` and so many bytes between two delimiters.
func (s *serialized) enclosed(before, after string) []byte {
	length := s.size()
	s.expect(before)
	text := s.rest[:length]
	s.rest = s.rest[length:]
	s.expect(after)
	return text
}

// scalar reads a value, and returns the text of a string or a number. Any other gives nothing.
func (s *serialized) scalar() []byte {
	switch {
	case s.has("s:"):
		s.expect("s:")
		return s.enclosed(`"`, `";`)
	case s.has("i:"), s.has("d:"):
		s.rest = s.rest[2:]
		return s.until(';')
	}
	s.skip(0)
	return nil
}

// each reads a value. For an array it calls read with each key, which must read that key's value.
func (s *serialized) each(read func(key []byte)) {
	if !s.has("a:") {
		s.skip(0)
		return
	}
	s.expect("a:")
	count := s.size()
	for s.expect("{"); count > 0 && !s.isBroken; count-- {
		read(s.scalar())
	}
	s.expect("}")
}

// raw reads a value, and returns it as it is stored.
func (s *serialized) raw() []byte {
	from := s.rest
	s.skip(0)
	return from[:len(from)-len(s.rest)]
}

func (s *serialized) skip(depth int) {
	if len(s.rest) < 2 || depth > deepestValue {
		s.fail()
		return
	}
	tag := s.rest[0]
	s.rest = s.rest[2:]
	switch tag {
	case 'N':
	case 'b', 'i', 'd', 'r', 'R':
		s.until(';')
	case 's', 'E':
		s.enclosed(`"`, `";`)
	case 'C':
		s.enclosed(`"`, `":`)
		s.enclosed("{", "}")
	case 'O':
		s.enclosed(`"`, `":`)
		fallthrough
	case 'a':
		count := 2 * s.size()
		for s.expect("{"); count > 0 && !s.isBroken; count-- {
			s.skip(depth + 1)
		}
		s.expect("}")
	default:
		s.fail()
	}
}
