package admin

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// deepestEscape covers a payload that holds JSON in a string, such as the body of a webhook, and that again.
const deepestEscape = 3

// foldCase goes through the upper case, which joins letters with two lower forms, such as σ and ς.
func foldCase(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}

// containsText looks for folded text in what is stored, and in what its JSON escapes stand for.
func containsText(stored, folded string) bool {
	for depth := 0; !containsPlainly(foldCase(stored), folded); depth++ {
		if depth == deepestEscape || !strings.Contains(stored, `\`) {
			return false
		}
		stored = unescape(stored)
	}
	return true
}

var unicodeEscape = regexp.MustCompile(`\\u[0-9a-f]{4}`)

// containsPlainly keeps order 2019 apart from an apostrophe, which is stored as \u2019.
func containsPlainly(stored, text string) bool {
	return strings.Contains(stored, text) && (strings.Contains(text, `\`) || strings.Contains(unicodeEscape.ReplaceAllString(stored, `\`), text))
}

// unescape needs no valid JSON, since errors and serialized payloads hold pieces of it.
func unescape(text string) string {
	var units []uint16
	var plain strings.Builder
	for text != "" {
		if len(text) >= 6 && text[:2] == `\u` {
			if unit, err := strconv.ParseUint(text[2:6], 16, 16); err == nil {
				units, text = append(units, uint16(unit)), text[6:]
				continue
			}
		}
		if len(units) > 0 {
			plain.WriteString(string(utf16.Decode(units)))
			units = units[:0]
		}
		next := text[0]
		if text = text[1:]; next == '\\' && text != "" {
			if i := strings.IndexByte(`"\/bfnrt`, text[0]); i >= 0 {
				next, text = "\"\\/\b\f\n\r\t"[i], text[1:]
			}
		}
		plain.WriteByte(next)
	}
	return plain.String() + string(utf16.Decode(units))
}

var neverEscaped = regexp.MustCompile(`[a-zA-Z0-9 @.:-]+`)

// likePattern lets the database drop most rows: it has the longest part of a text that JSON stores as it is.
func likePattern(text string) string {
	var longest string
	for _, part := range neverEscaped.FindAllString(text, -1) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return "%" + longest + "%"
}
