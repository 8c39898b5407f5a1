package jobs

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// phpJSONString quotes valid UTF-8 as json_encode does with no flags.
func phpJSONString(text string) string {
	const (
		escaped = "\"\\/\b\f\n\r\t"
		letters = `"\/bfnrt`
		hex     = "0123456789abcdef"
	)
	var out strings.Builder
	out.Grow(len(text) + len(`""`))
	out.WriteByte('"')
	for _, r := range text {
		if r >= ' ' && r < utf8.RuneSelf && r != '"' && r != '\\' && r != '/' {
			out.WriteByte(byte(r))
			continue
		}
		if i := strings.IndexRune(escaped, r); i >= 0 {
			out.Write([]byte{'\\', letters[i]})
			continue
		}
		var units [2]uint16
		for _, u := range utf16.AppendRune(units[:0], r) {
			out.Write([]byte{'\\', 'u', hex[u>>12], hex[u>>8&0xf], hex[u>>4&0xf], hex[u&0xf]})
		}
	}
	out.WriteByte('"')
	return out.String()
}

// phpJSONFloat writes a finite number as json_encode does at the default serialize_precision:
// the shortest digits that read back the same, with an exponent outside [0.0001, 1e17).
func phpJSONFloat(number float64) string {
	if size := math.Abs(number); size == 0 || size >= 1e-4 && size < 1e17 {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(number, 'e', -1, 64), "e")
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	return mantissa + "e" + exponent[:1] + strings.TrimLeft(exponent[1:], "0")
}
