// Package words spells values for people.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Count puts a number before the singular or the plural.
func Count[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Duration has two units at most, as in 250 ms, 1.5 s and 23 h 59 min.
func Duration(d time.Duration) string {
	if d >= time.Millisecond && d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	} else if d < 10*time.Second {
		return fmt.Sprintf("%g s", d.Round(100*time.Millisecond).Seconds())
	}
	var parts []string
	left := d.Round(time.Second)
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		isSecond := len(parts) > 0
		if left >= unit {
			parts, left = append(parts, fmt.Sprintf("%d %s", left/unit, []string{"d", "h", "min", "s"}[i])), left%unit
		}
		if isSecond {
			break
		}
	}
	return strings.Join(parts, " ")
}

// Printable escapes the characters with which text from a job could control a terminal.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) && r != utf8.RuneError {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}
