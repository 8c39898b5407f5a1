package rig_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestServerDiesWithItsParent(t *testing.T) {
	t.Parallel()
	if os.Getenv("RIG_BE_THE_PARENT") != "" {
		fmt.Println(rigtest.Server(t, rig.ServerOptions{}).Socket)
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}

	tempDir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "RIG_BE_THE_PARENT=1", "TMPDIR="+tempDir)
	output, err := parent.Output()
	require.EqualError(t, err, "signal: killed", "%s", output)
	socket := strings.TrimSpace(string(output))
	require.Equal(t, tempDir, filepath.Dir(filepath.Dir(socket)))

	rigtest.WaitFor(t, "the server to die", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", socket)
		if err == nil {
			require.NoError(t, conn.Close())
		}
		return err != nil
	})
}
