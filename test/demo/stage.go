package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

const (
	programName   = "queuety-worker"
	workerPackage = "github.com/queuety-worker/queuety-worker/test/demo/worker"
)

//go:embed php/handlers.php
var phpHandlers []byte

// stage is the demo's database, site and binary.
type stage struct {
	dir    string
	server *rig.Server
	db     *rig.Database
	site   *rig.Site
}

func (s *stage) setUp(ctx context.Context) (err error) {
	fmt.Println("==> Building the worker, and starting a private MariaDB and WordPress")
	if s.dir, err = os.MkdirTemp("", "queuety-demo-"); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(s.dir, programName), workerPackage)
	build.Env = append(os.Environ(), "GOTMPDIR="+s.dir) // an interrupted build leaves its files
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the worker: %w\n%s", err, output)
	}
	// Cancelling would kill only the script that creates the data folder, and its server would write on.
	if s.server, err = rig.StartServer(context.WithoutCancel(ctx), rig.ServerOptions{}); err != nil {
		return err
	}
	if s.db, err = s.server.NewDatabase(ctx); err != nil {
		return err
	}
	handlers := filepath.Join(s.dir, "handlers.php")
	if err := os.WriteFile(handlers, phpHandlers, 0o600); err != nil {
		return err
	}
	s.site, err = rig.NewSite(ctx, s.db, rig.SiteOptions{MustUse: []string{handlers}})
	return err
}

func (s *stage) tearDown() (err error) {
	if s.site != nil {
		err = s.site.Remove()
	}
	if s.server != nil {
		err = errors.Join(err, s.server.Stop())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// run shows a command as one would type it in the site's folder, and runs it there.
func (s *stage) run(ctx context.Context, args ...string) error {
	typed := slices.Clone(args)
	for i, arg := range args {
		if flag, value, _ := strings.Cut(arg, "="); strings.Contains(value, `"`) {
			typed[i] = flag + "='" + value + "'"
		}
	}
	fmt.Println("$", programName, strings.Join(typed, " "))

	cmd := exec.CommandContext(ctx, filepath.Join(s.dir, programName), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.site.Dir, os.Stdout, os.Stdout
	// The caller's own settings could name a real site.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "QUEUETY_WORKER_") })
	cmd.Env = append(cmd.Env, "QUEUETY_WORKER_ALLOW_ROOT=1")
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w", programName, args[0], err)
	}
	return nil
}
