package wpdb

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// LongestList is the most jobs in one statement: MariaDB turns a longer IN list into a join. It is of no use outside this module.
const LongestList = 900

// idList spells ids for an IN clause. It never gives an empty list, which would not parse.
func idList(ids []int64) string {
	if len(ids) == 0 {
		return "(NULL)"
	}
	list := make([]byte, 0, 9*len(ids))
	for _, id := range ids {
		list = strconv.AppendInt(append(list, ','), id, 10)
	}
	list[0] = '('
	return string(append(list, ')'))
}

// orNull binds a zero value as NULL.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// The capacity of the columns that take a handler's words, in bytes.
const (
	textBytes  = 65535
	classBytes = 255
)

// fitText makes text storable in strict mode: valid UTF-8, and no longer than size.
func fitText(text string, size int) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= size {
		return text
	}
	end := size - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}
