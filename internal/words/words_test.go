package words_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/words"
)

func TestDuration(t *testing.T) {
	for given, want := range map[string]string{
		"0s": "0 s", "250ms": "250 ms", "1540ms": "1.5 s", "9999ms": "10 s", "59.6s": "1 min", "86394s": "23 h 59 min", "24h5m": "1 d", "49h": "2 d 1 h",
	} {
		d, _ := time.ParseDuration(given)
		assert.Equal(t, want, words.Duration(d), given)
	}
}
