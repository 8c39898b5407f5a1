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
func (u *unserializer) scalar(tag byte) (string, error) {
	start := u.offset
	switch tag {
	case 'N':
		if err := u.expect("N;"); err != nil {
			return "", err
		}
		return "null", phpserialize.UnmarshalNil(u.data[start:u.offset])
	case 'b':
		return u.boolean()
	case 'i':
		return u.integer()
	case 'd':
		return u.float()
	case 's':
		text, err := u.text()
		if err != nil {
			return "", err
		}
		if !utf8.ValidString(text) {
			return "", atByte(start, fmt.Errorf("a string with %w", errPayloadNotUTF8))
		}
		return phpJSONString(text), nil
	default:
		return "", atByte(start, fmt.Errorf("expected a value, found %q", u.data[start:start+1]))
	}
}

func (u *unserializer) boolean() (string, error) {
	start := u.offset
	token, body, err := u.token("boolean", "01")
	if err != nil {
		return "", err
	}
	if len(body) != 1 {
		return "", atByte(start, errors.New("a malformed boolean"))
	}
	value, err := phpserialize.UnmarshalBool(token)
	return strconv.FormatBool(value), err
}

func (u *unserializer) integer() (string, error) {
	start := u.offset
	token, _, err := u.token("integer", "+-"+decimalDigits)
	if err != nil {
		return "", err
	}
	value, err := phpserialize.UnmarshalInt(token)
	if err != nil {
		return "", atByte(start, numberFault("integer", err))
	}
	return strconv.FormatInt(value, 10), nil
}

func (u *unserializer) float() (string, error) {
	start := u.offset
	token, _, err := u.token("float", "+-.eE"+decimalDigits+"INF"+"NAN")
	if err != nil {
		return "", err
	}
	value, err := phpserialize.UnmarshalFloat(token)
	if err != nil {
		return "", atByte(start, numberFault("float", err))
	}
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return "", atByte(start, errors.New("INF or NAN, which has no JSON form"))
	}
	return phpJSONFloat(value), nil
}

// numberFault restates the library's error, which quotes the whole number.
func numberFault(kind string, err error) error {
	if errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("the %s is out of range", kind)
	}
	return fmt.Errorf("a malformed %s", kind)
}

// text reads `s:LENGTH:"BYTES";`.
func (u *unserializer) text() (string, error) {
	start := u.offset
	if err := u.expectTag(); err != nil {
		return "", err
	}
	body, err := u.quoted(';')
	if err != nil {
		return "", err
	}
	token := u.data[start:u.offset]
	if bytes.IndexByte(body, '\\') >= 0 {
		// The library expands \n, \' and \xNN, though PHP escapes nothing.
		body = bytes.ReplaceAll(body, []byte(`\`), []byte(`\x5c`))
		token = fmt.Appendf(nil, `s:%d:"%s";`, len(body), body)
	}
	return phpserialize.UnmarshalString(token)
}

// quoted reads `LENGTH:"BYTES"` and the terminator after it.
func (u *unserializer) quoted(terminator byte) ([]byte, error) {
	start := u.offset
	length, err := u.size("string length")
	if err != nil {
		return nil, err
	}
	if err := u.expect(`"`); err != nil {
		return nil, err
	}
	rest := u.data[u.offset:]
	if len(rest) < length+2 || rest[length] != '"' || rest[length+1] != terminator {
		return nil, atByte(start, fmt.Errorf("the string does not end after the %d bytes declared", length))
	}
	u.offset += length + 2
	return rest[:length], nil
}

// size reads `DIGITS:`, a count or length, which cannot be more than the bytes that are left.
func (u *unserializer) size(kind string) (int, error) {
	start := u.offset
	digits, err := u.run(kind, decimalDigits, ':')
	if err != nil {
		return 0, err
	}
	size, err := strconv.Atoi(string(digits))
	if err != nil || size > len(u.data)-u.offset {
		return 0, atByte(start, fmt.Errorf("the %s goes past the end of the data", kind))
	}
	return size, nil
}

// token reads `TAG:BODY;`, where the body is drawn from alphabet.
func (u *unserializer) token(kind, alphabet string) (token, body []byte, err error) {
	start := u.offset
	if err := u.expectTag(); err != nil {
		return nil, nil, err
	}
	body, err = u.run(kind, alphabet, ';')
	return u.data[start:u.offset], body, err
}

// run reads one or more bytes from alphabet and the terminator after them.
func (u *unserializer) run(kind, alphabet string, terminator byte) ([]byte, error) {
	start := u.offset
	for u.offset < len(u.data) && strings.IndexByte(alphabet, u.data[u.offset]) >= 0 {
		u.offset++
	}
	next, err := u.peek()
	if err != nil {
		return nil, err
	}
	if next != terminator || u.offset == start {
		return nil, atByte(start, fmt.Errorf("a malformed %s", kind))
	}
	u.offset++
	return u.data[start : u.offset-1], nil
}

// expectTag steps over the type tag that the caller has peeked at, and its colon.
func (u *unserializer) expectTag() error {
	u.offset++
	return u.expect(":")
}

func (u *unserializer) expect(literal string) error {
	for i := range len(literal) {
		next, err := u.peek()
		if err != nil {
			return err
		}
		if next != literal[i] {
			return atByte(u.offset, fmt.Errorf("expected %q, found %q", literal[i:i+1], []byte{next}))
		}
		u.offset++
	}
	return nil
}

func (u *unserializer) peek() (byte, error) {
	if u.offset == len(u.data) {
		return 0, atByte(u.offset, errSerializedTruncated)
	}
	return u.data[u.offset], nil
}
