package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Command returns a command, not yet started, that boots the site and runs phpCode at global scope.
// The code has no opening tag. PHP's diagnostics go to stderr. The exit status is not 0
// if the site fails to boot, or if the code throws or calls wp_die.
func (s *Site) Command(ctx context.Context, phpCode string) *exec.Cmd {
	// A file has no size limit, allows use statements, and keeps the code out of the process list.
	script := filepath.Join(s.root, "eval-"+rand.Text()+".php")
	cmd := s.scriptCommand(ctx, script)
	if err := os.WriteFile(script, []byte("<?php "+phpCode), 0o600); err != nil {
		cmd.Err = err
	}
	return cmd
}

// Eval runs phpCode as Command does and returns what it printed. An error quotes both stdout and stderr.
func (s *Site) Eval(ctx context.Context, phpCode string) (string, error) {
	return outputOf(s.Command(ctx, phpCode))
}

func (s *Site) scriptCommand(ctx context.Context, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "php", append([]string{
		"-d", "auto_prepend_file=" + s.phpFile("boot.php"),
		"-d", "display_errors=stderr",
		"-d", "log_errors=0",
		"-d", "zend.exception_ignore_args=1", // a trace could show the database password
		script,
	}, args...)...)
	cmd.Dir = s.Dir
	cmd.Env = append(os.Environ(), "HTTP_HOST="+SiteHost, "SERVER_NAME="+SiteHost, "REQUEST_URI="+s.requestPath)
	return cmd
}

func outputOf(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("run PHP: %w\n%s%s", err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
