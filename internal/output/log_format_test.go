package output

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTerminalLogIsOnePlainLineEach(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	log := slog.New(newTerminalHandler(&out, slog.LevelInfo))

	log.Debug("left out")
	log.With("job", 7).Warn("job failed", "error", "no\n\x1b[2J luck")
	log.Info("two\nlines")

	assert.Regexp(t, `^\d\d:\d\d:\d\d WARN  job failed  job=7 error="no\\n\\x1b\[2J luck"\n\d\d:\d\d:\d\d INFO  two\\nlines\n$`, out.String())
}
