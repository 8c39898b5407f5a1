package app

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecondSignalEndsAStuckProcess(t *testing.T) {
	t.Parallel()
	if os.Getenv("STUCK_PROCESS") != "" {
		s := watchSignals(context.Background(), time.Millisecond, true)
		fmt.Println("started")
		<-s.abort
		fmt.Println("the time to drain is up")
		for {
			fmt.Fprintf(os.Stderr, "%1023d\n", 0)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*abortLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "STUCK_PROCESS=1")
	said, err := cmd.StdoutPipe()
	require.NoError(t, err)
	_, err = cmd.StderrPipe() // never read
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	lines := bufio.NewScanner(said)
	var signalled time.Time
	for range 2 {
		require.True(t, lines.Scan())
		signalled = time.Now()
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	}

	require.EqualError(t, cmd.Wait(), "exit status 1")
	assert.Greater(t, time.Since(signalled), 6*time.Second, "there is time to hand jobs back")
}
