package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

const (
	workerPackage = "github.com/queuety-worker/queuety-worker/test/chaos/worker"
	// hostVariable gives the site its DB_HOST, so that each worker and its PHP go through their own proxy.
	hostVariable = "CHAOS_DB_HOST"
	// patience is how long anything may take that should happen soon.
	patience = 90 * time.Second
)

//go:embed php/handlers.php
var phpHandlers []byte

// stage is the server, the site and the fleet of one run.
type stage struct {
	engine rig.Engine
	// program is the built worker, dir takes its output and its handlers' records, and log is told of each fault.
	program, dir string
	log          io.Writer

	server *rig.Server
	db     *rig.Database
	site   *rig.Site
	seats  []*seat
	api    *http.Server
	// databaseUp is locked while the database is down.
	databaseUp sync.RWMutex
	started    atomic.Int64
	origin     time.Time
	history
}

func buildWorker(ctx context.Context, program string, flags ...string) error {
	args := append(append([]string{"build", "-race=false", "-o", program}, flags...), workerPackage)
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the worker: %w\n%s", err, output)
	}
	return nil
}

func (s *stage) setUp(ctx context.Context) (err error) {
	s.injected, s.deaths, s.killedPHP = map[faultKind]int{}, map[int]time.Duration{}, map[int]bool{}
	// Cancelling would kill only the script that creates the data folder, and its server would write on.
	if s.server, err = rig.StartServer(context.WithoutCancel(ctx), rig.ServerOptions{Engine: s.engine, Durable: true}); err != nil {
		return err
	}
	if s.db, err = s.server.NewDatabase(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.installSite(ctx), s.installSchema(ctx), s.parkJobs(ctx), os.WriteFile(s.path("records"), nil, 0o600)); err != nil {
		return err
	}
	for range fleetSize {
		proxy, err := rig.StartProxy(ctx, s.server.Port)
		if err != nil {
			return err
		}
		s.seats = append(s.seats, &seat{proxy: proxy})
	}
	return atOnce(ctx, s.seats, s.startWorker)
}

func (s *stage) installSite(ctx context.Context) (err error) {
	opts := rig.SiteOptions{DBHost: hostVariable, MustUse: []string{s.path("handlers.php")}}
	if err := os.WriteFile(opts.MustUse[0], phpHandlers, 0o600); err != nil {
		return err
	}
	if s.site, err = rig.NewSite(ctx, s.db, opts); err != nil {
		return err
	}
	file, literal := filepath.Join(s.site.Dir, "wp-config.php"), "'"+hostVariable+"'"
	config, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return os.WriteFile(file, bytes.Replace(config, []byte(literal), []byte("getenv("+literal+")"), 1), 0o600)
}

func (s *stage) installSchema(ctx context.Context) error {
	db, err := database.Open(ctx, database.Config{DSN: s.db.DSN})
	if err != nil {
		return err
	}
	return errors.Join(schema.Install(ctx, db), schema.Prepare(ctx, db), db.Close())
}

func (s *stage) tearDown() (err error) {
	for _, seat := range s.seats {
		if w := seat.worker.Load(); w != nil {
			w.kill()
		}
		seat.proxy.Close()
	}
	if s.api != nil {
		err = s.api.Close()
	}
	if s.site != nil {
		err = errors.Join(err, s.site.Remove())
	}
	if s.db != nil {
		err = errors.Join(err, s.db.SQL.Close())
	}
	if s.server != nil {
		err = errors.Join(err, s.server.Stop())
	}
	return err
}

func (s *stage) path(name string) string {
	return filepath.Join(s.dir, name)
}

// now is the time since the first jobs were dispatched.
func (s *stage) now() time.Duration {
	return time.Since(s.origin)
}

func (s *stage) logf(format string, args ...any) {
	s.note(func() { fmt.Fprintf(s.log, "%8.3f s  %s\n", s.now().Seconds(), fmt.Sprintf(format, args...)) })
}
