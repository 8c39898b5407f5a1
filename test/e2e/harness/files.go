package harness

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// WriteFile makes a file that can be run, and any missing folders, and returns its path.
func WriteFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that another test forks meanwhile would hold the file open, and running it would fail as "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// PHPFlag returns a --php that stands for PHP with these options.
func PHPFlag(t *testing.T, options ...string) string {
	t.Helper()
	return "--php=" + WriteFile(t, filepath.Join(t.TempDir(), "php"), "#!/bin/sh\nexec php "+strings.Join(options, " ")+` "$@"`+"\n")
}

// AddMustUse gives the site a must-use plugin with this code, in place of the last one that it was given so.
func (e *Env) AddMustUse(code string) {
	e.T.Helper()
	WriteFile(e.T, filepath.Join(e.Site.Dir, "wp-content", "mu-plugins", "added.php"), "<?php "+code)
}
