package app

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseDuration(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]time.Duration{
		"":       0,
		"0":      0,
		"90":     90 * time.Second,
		"010":    10 * time.Second,
		"1.5":    1500 * time.Millisecond,
		"90s":    90 * time.Second,
		"250ms":  250 * time.Millisecond,
		" 5 M ":  5 * time.Minute,
		"1h 30m": 90 * time.Minute,
		"2d":     48 * time.Hour,
		"0.5d":   12 * time.Hour,
	} {
		got, err := parseDuration("--delay", value)
		require.NoError(t, err, value)
		assert.Equal(t, want, got, value)
	}
}

func TestParseDurationRefuses(t *testing.T) {
	t.Parallel()
	for _, value := range []string{
		"-1", "-1s", "-1d", "d", ".", "soon", "1,5", "1e3", "0x10", "1w", "1h2d", "1:30", "1 30",
		"9999999999", "106752d", // past what a Duration holds
	} {
		_, err := parseDuration("--delay", value)
		assert.ErrorContains(t, err, `--delay is "`+value+`"`, value)
	}
}

func TestParseCount(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]int{"2": 2, "12": 12, "010": 10} {
		got, err := parseCount("--workers", value, 2, 12)
		require.NoError(t, err, value)
		assert.Equal(t, want, got, value)
	}
	for _, value := range []string{"", "1", "13", "1.5", "0x2", "99999999999999999999"} {
		_, err := parseCount("--workers", value, 2, 12)
		assert.ErrorContains(t, err, "from 2 to 12", value)
	}
}
