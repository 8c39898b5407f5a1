package bridge

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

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
