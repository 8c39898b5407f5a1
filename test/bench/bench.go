package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

const workerPackage = "github.com/queuety-worker/queuety-worker/test/bench/worker"

//go:embed php/handlers.php
var phpHandlers []byte

// bench is the server, the site and the built worker that all sections share.
type bench struct {
	settings
	// section is the name of the one being measured.
	section   string
	dir       string
	server    *rig.Server
	db        *rig.Database
	site      *rig.Site
	hasPlugin bool
	// shopVersions is set once a section has run on a shop.
	shopVersions string
	// nextID is that of the next job. The benchmark chooses ids, since INSERT ... SELECT leaves gaps.
	nextID int
	// disturbed names the runs from which the host took CPU time.
	disturbed []string
}

func (b *bench) setUp(ctx context.Context) (err error) {
	fmt.Fprintf(os.Stderr, "==> Starting %s and WordPress\n", b.engine)
	if b.dir, err = os.MkdirTemp("", "queuety-bench-"); err != nil {
		return err
	}
	if b.profiles != "" {
		if err := os.MkdirAll(b.profiles, 0o755); err != nil {
			return err
		}
	}
	if b.worker == "" {
		b.worker = b.path("worker")
		if output, err := exec.CommandContext(ctx, "go", "build", "-race=false", "-o", b.worker, workerPackage).CombinedOutput(); err != nil {
			return fmt.Errorf("build the worker: %w\n%s", err, output)
		}
	}
	// Cancelling would kill only the script that creates the data folder, and its server would write on.
	if b.server, err = rig.StartServer(context.WithoutCancel(ctx), rig.ServerOptions{Engine: b.engine, Durable: true}); err != nil {
		return err
	}
	if b.db, err = b.server.NewDatabase(ctx); err != nil {
		return err
	}
	if err := b.installSite(ctx, rig.SiteOptions{}); err != nil {
		return err
	}
	// The flush creates the worker's own tables, so that no measured run has to.
	for _, args := range [][]string{{"schema", "install"}, {"flush"}} {
		if _, err := b.runWorker(ctx, launch{args: args}); err != nil {
			return err
		}
	}
	return b.createNumbers(ctx)
}

func (b *bench) installSite(ctx context.Context, opts rig.SiteOptions) (err error) {
	opts.MustUse = []string{b.path("handlers.php")}
	if err := os.WriteFile(opts.MustUse[0], phpHandlers, 0o600); err != nil {
		return err
	}
	var pluginDir string
	if pluginDir, b.hasPlugin = rig.PluginDir(); b.hasPlugin {
		opts.Plugin = rig.PluginActive
	} else {
		fmt.Fprintf(os.Stderr, "NOTICE: the runs of the Queuety plugin are skipped: it is not in %s (see docs/development.md)\n", pluginDir)
	}
	b.site, err = rig.NewSite(ctx, b.db, opts)
	return err
}

func (b *bench) tearDown() (err error) {
	if b.site != nil {
		err = b.site.Remove()
	}
	if b.db != nil {
		err = errors.Join(err, b.db.SQL.Close())
	}
	if b.server != nil {
		err = errors.Join(err, b.server.Stop())
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

func (b *bench) path(name string) string {
	return filepath.Join(b.dir, name)
}

// count shrinks a number of jobs or slots under --small.
func (b *bench) count(n int) int {
	if b.small {
		return max(n/50, min(n, 10))
	}
	return n
}

// rounds is one under --small.
func (b *bench) rounds(n int) int {
	if b.small {
		return 1
	}
	return n
}

// span shrinks a time under --small, to whole seconds as the plugin's limits need.
func (b *bench) span(d time.Duration) time.Duration {
	if b.small {
		return max((d / 5).Truncate(time.Second), time.Second)
	}
	return d
}
