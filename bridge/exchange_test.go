package bridge

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatIsPrintedBeforeTheFirstRequestExplainsADeath(t *testing.T) {
	program := filepath.Join(t.TempDir(), "other")
	require.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\necho usage\n"), 0o700))

	for _, first := range []request{{Op: "serve_forks"}, {Path: "/site"}} {
		proc := &process{opts: Options{PHP: program, Log: slog.New(slog.DiscardHandler)}, exited: make(chan struct{})}
		require.NoError(t, proc.start(false))
		<-proc.exited
		_ = proc.send(first)

		assert.Equal(t, "usage", proc.death().Trace)
		proc.stop()
	}
}

func TestWorkerThatIsLateStillHearsThatAProcessEndedWell(t *testing.T) {
	for says, isLost := range map[string]bool{`{"ended":true}\n`: false, "": true} {
		program := filepath.Join(t.TempDir(), "php")
		// Its child keeps the pipe open for as long as the worker has its own end of the other.
		script := "#!/bin/sh\nprintf '" + says + "' >&4\ncat <&3 >/dev/null 2>&1 &\n"
		require.NoError(t, os.WriteFile(program, []byte(script), 0o700))
		proc := &process{opts: Options{PHP: program, Log: slog.New(slog.DiscardHandler)}, exited: make(chan struct{})}
		require.NoError(t, proc.start(false))
		<-proc.exited
		require.NoError(t, proc.replies.SetDeadline(time.Now().Add(-time.Second)))

		assert.Equal(t, isLost, proc.stop() != nil)
	}
}
