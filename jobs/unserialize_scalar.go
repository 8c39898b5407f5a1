package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/elliotchance/phpserialize"
)

const decimalDigits = "0123456789"

var errSerializedTruncated = errors.New("the data is cut short")

// scalar reads a null, boolean, integer, float or string and returns its JSON.
func (u *unserializer) scalar(tag byte) string {
	start := u.offset
	switch tag {
	case 'N':
		u.expect("N;")
		return "null"
	case 'b':
		if len(u.body("boolean", "01")) != 1 {
			panic(refuse(start, "a malformed boolean"))
		}
		return strconv.FormatBool(unmarshal(start, "boolean", u.data[start:u.offset], phpserialize.UnmarshalBool))
	case 'i':
		return u.integer()
	case 'd':
		return u.float()
	case 's':
		text := u.text()
		if !utf8.ValidString(text) {
			panic(refuse(start, "a string with %w", errPayloadNotUTF8))
		}
		return phpJSONString(text)
	default:
		panic(refuse(start, "expected a value, found %q", u.data[start:start+1]))
	}
}

func (u *unserializer) integer() string {
	start := u.offset
	u.body("integer", "+-"+decimalDigits)
	return strconv.FormatInt(unmarshal(start, "integer", u.data[start:u.offset], phpserialize.UnmarshalInt), 10)
}

func (u *unserializer) float() string {
	start := u.offset
	u.body("float", "+-.eE"+decimalDigits+"INF"+"NAN")
	value := unmarshal(start, "float", u.data[start:u.offset], phpserialize.UnmarshalFloat)
	if math.IsInf(value, 0) || math.IsNaN(value) {
		panic(refuse(start, "INF or NAN, which has no JSON form"))
	}
	return phpJSONFloat(value)
}

// unmarshal has the library read a token. It restates the library's error, which quotes the whole of it.
func unmarshal[T any](start int, kind string, token []byte, read func([]byte) (T, error)) T {
	value, err := read(token)
	if errors.Is(err, strconv.ErrRange) {
		panic(refuse(start, "the %s is out of range", kind))
	} else if err != nil {
		panic(refuse(start, "a malformed %s", kind))
	}
	return value
}

// text reads `s:LENGTH:"BYTES";`.
func (u *unserializer) text() string {
	start := u.offset
	u.expectTag()
	body := u.quoted(';')
	token := u.data[start:u.offset]
	if bytes.IndexByte(body, '\\') >= 0 {
		// The library expands \n, \' and \xNN, though PHP escapes nothing.
		body = bytes.ReplaceAll(body, []byte(`\`), []byte(`\x5c`))
		token = fmt.Appendf(nil, `s:%d:"%s";`, len(body), body)
	}
	return unmarshal(start, "string", token, phpserialize.UnmarshalString)
}

// quoted reads `LENGTH:"BYTES"` and the terminator after it.
func (u *unserializer) quoted(terminator byte) []byte {
	start := u.offset
	length := u.size("string length")
	u.expect(`"`)
	rest := u.data[u.offset:]
	if len(rest) < length+2 || rest[length] != '"' || rest[length+1] != terminator {
		panic(refuse(start, "the string does not end after the %d bytes declared", length))
	}
	u.offset += length + 2
	return rest[:length]
}

// size reads `DIGITS:`, a count or length, which cannot be more than the bytes that are left.
func (u *unserializer) size(kind string) int {
	start := u.offset
	size, err := strconv.Atoi(string(u.run(kind, decimalDigits, ':')))
	if err != nil || size > len(u.data)-u.offset {
		panic(refuse(start, "the %s goes past the end of the data", kind))
	}
	return size
}

// body reads `TAG:BODY;`, where the body is drawn from alphabet.
func (u *unserializer) body(kind, alphabet string) []byte {
	u.expectTag()
	return u.run(kind, alphabet, ';')
}

// run reads one or more bytes from alphabet and the terminator after them.
func (u *unserializer) run(kind, alphabet string, terminator byte) []byte {
	start := u.offset
	for strings.IndexByte(alphabet, u.peek()) >= 0 {
		u.offset++
	}
	if u.peek() != terminator || u.offset == start {
		panic(refuse(start, "a malformed %s", kind))
	}
	u.offset++
	return u.data[start : u.offset-1]
}

// expectTag steps over the type tag that the caller has peeked at, and its colon.
func (u *unserializer) expectTag() {
	u.offset++
	u.expect(":")
}

func (u *unserializer) expect(literal string) {
	for i := range len(literal) {
		if next := u.peek(); next != literal[i] {
			panic(refuse(u.offset, "expected %q, found %q", literal[i:i+1], []byte{next}))
		}
		u.offset++
	}
}

func (u *unserializer) peek() byte {
	if u.offset == len(u.data) {
		panic(refuse(u.offset, "%w", errSerializedTruncated))
	}
	return u.data[u.offset]
}
