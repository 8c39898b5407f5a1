package admin

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/queuety-worker/queuety-worker/jobs"
)

// deepestEscape covers a payload that holds JSON in a string, such as the body of a webhook, and that again.
const deepestEscape = 3

// foldCase goes through the upper case, which joins letters with two lower forms, such as σ and ς.
func foldCase(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}

// spacing is the white space that indented JSON has, and stored JSON may lack.
var spacing = regexp.MustCompile(`\s*([{}\[\],:])\s*`)

// sought is the folded spellings of a text: as it was typed, and with its JSON escapes read.
type sought struct{ spellings, unspaced []string }

func newSought(text string) (s sought) {
	s.spellings = slices.Compact([]string{foldCase(text), foldCase(unescape(text))})
	if strings.ContainsAny(text, `{}[],:"`) {
		for _, spelling := range s.spellings {
			s.unspaced = append(s.unspaced, spacing.ReplaceAllString(spelling, "$1"))
		}
	}
	return s
}

func (s sought) isIn(stored string) bool {
	return slices.ContainsFunc(s.spellings, func(text string) bool { return containsText(stored, text) })
}

// isInPayload also finds a piece of a payload as it is shown: indented, and as JSON even if PHP has serialized it.
func (s sought) isInPayload(stored []byte) bool {
	if found := s.isIn(string(stored)); found || s.unspaced == nil {
		return found
	}
	shown, _ := jobs.DecodePayload(stored) // an unreadable one is shown as it is stored
	return sought{spellings: s.unspaced}.isIn(spacing.ReplaceAllString(string(shown), "$1"))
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

var (
	neverEscaped = regexp.MustCompile(`[a-zA-Z0-9 @.-]+`)
	// respelled is what may be stored otherwise than it is shown: escapes, and JSON's words, which PHP does not serialize.
	respelled = regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\.|true|false|null`)
)

// likePattern lets the database drop most rows: it has the longest part of a text that JSON stores as it is.
func likePattern(text string) string {
	var longest string
	for _, part := range neverEscaped.FindAllString(respelled.ReplaceAllString(text, ","), -1) {
		if part = strings.TrimSpace(part); len(part) > len(longest) {
			longest = part
		}
	}
	return "%" + longest + "%"
}
