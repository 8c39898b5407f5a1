package admin

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const longestCause = 200

var (
	// word leaves out the scripts that have no spaces, in which one digit would make a star of a whole sentence.
	word        = regexp.MustCompile(`[\w\p{Latin}]+(?:[-.,+@]+[\w\p{Latin}]+)*`)
	unprintable = regexp.MustCompile(`\pC+`)
	stars       = regexp.MustCompile(`\*(?:, #?\*)+`)
	// letterID is an id that happens to have no digit, such as cus_NffrFeUfNVxHib.
	letterID = regexp.MustCompile(`^[a-z]+_[a-z]*[A-Z][a-zA-Z]{8,}$`)

	// namedCode is a code wherever it stands, and codeShape is one where a code is announced.
	namedCode = regexp.MustCompile(`^(?:E|ORA-|(?i:(?:err|error|http|status|code)[-_]?))\d{1,6}$|^ERR(?:OR)?_[A-Z\d_]+$`)
	codeShape = regexp.MustCompile(`^(?:[A-Z]{0,6}[-_]?\d[\dA-Z]{0,7}|0x[\da-fA-F]{1,8}|\d(?:\.\d{1,3}){1,2})$`)
	unit      = regexp.MustCompile(`^ ?(?:%|(?i:ms|s|(?:milli)?seconds?|minutes?|bytes?|[km]b)\b)`)

	codeWords = strings.Fields("code errorcode statuscode subcode errcode error err errno status http smtp sqlstate signal violation returned responded answered")
	idWords   = strings.Fields("id order user customer post product item invoice subscription job action site attachment row line port after of")
)

// CauseOf is the first line of an error, with a star for each id, time, amount and address, or list of them.
// Statuses and error codes stay, since they decide whether a retry can help.
func CauseOf(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line = unprintable.ReplaceAllString(line[:min(len(line), 10*longestCause)], " ") // a cause is copied from a terminal
	var blanked strings.Builder
	var before string
	var codes []string
	end, followsCode := 0, false
	for _, span := range word.FindAllStringIndex(line, -1) {
		gap, w := line[end:span[0]], line[span[0]:span[1]]
		isVariable := strings.ContainsAny(w, "0123456789@") || (strings.Contains(w, "_") && letterID.MatchString(w))
		if followsCode = isVariable && !unit.MatchString(line[span[1]:]) && isCode(w, before, gap, followsCode); followsCode {
			codes = append(codes, w)
		} else if isVariable {
			w = "*"
		}
		blanked.WriteString(gap + w)
		before, end = strings.ToLower(w), span[1]
	}
	line = stars.ReplaceAllString(blanked.String()+line[end:], "*")
	cause := strings.TrimSpace(strings.ToValidUTF8(line[:min(len(line), longestCause)], ""))
	// A long address must not push the status out.
	if codes = slices.DeleteFunc(codes, func(code string) bool { return strings.Contains(cause, code) }); len(codes) > 0 {
		cause += " … " + strings.Join(codes[:min(len(codes), 3)], " ")
	}
	return cmp.Or(cause, "(no message)")
}

// isCode judges a word with digits by the word before it, and by the gap between the two.
// In doubt it is a code: an id that is kept only splits a group, but a code that is lost merges two.
func isCode(w, before, gap string, followsCode bool) bool {
	lastPart := before[strings.LastIndexAny(before, "_-.")+1:]
	switch {
	case namedCode.MatchString(w):
		return true
	case !codeShape.MatchString(w) || (strings.Contains(gap, "/") && before != "http") || strings.HasSuffix(gap, "$"):
		return false
	case slices.Contains(codeWords, lastPart) || (followsCode && (gap == " " || gap == "] [")):
		return true
	case slices.Contains(idWords, strings.TrimSuffix(lastPart, "s")) || strings.HasSuffix(gap, "#") || (before == "*" && gap == ", "):
		return false
	}
	status, _ := strconv.Atoi(w)
	isStatus := status >= 300 && (http.StatusText(status) != "" || status == 419 || status == 499 || (status >= 520 && status <= 554))
	return isStatus || strings.HasSuffix(gap, "(") || strings.HasSuffix(gap, "[")
}
