package queue

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/native"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// fixture is a source on a database of its own. Its Go handler "quick" does nothing, and "held" waits for release.
type fixture struct {
	*harness.Env
	config  Config
	release chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

func newFixture(t *testing.T, mode Mode) *fixture {
	t.Helper()
	f := &fixture{Env: harness.GoOnly(t), release: make(chan struct{})}
	store, err := NewStore(t.Context(), f.Database(), []string{"default"})
	require.NoError(t, err)
	registry := jobs.NewRegistry()
	jobs.Register(registry, "quick", func(context.Context, *jobs.Job, struct{}) error { return nil })
	jobs.Register(registry, "held", func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		select {
		case <-f.release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	f.config = Config{
		Store: store, Info: site.Info{Constants: site.DefaultConstants()}, Go: goRunner(registry, store), GoHandlers: []string{"held", "quick"},
		Mode: mode, Slots: 4, Log: slog.New(slog.NewTextHandler(f, nil)),
	}
	return f
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fixture) logged(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Contains(f.log.String(), text)
}

func goRunner(registry *jobs.Registry, store *Store) attempt.Runner {
	return native.Runner[jobs.Request]{Registry: (*native.Registry)(registry), Host: store}
}

// newSource returns that of a worker which has no other.
func newSource(config Config) *Source {
	abilities := fleet.Abilities{PHP: config.PHP != nil, GoHandlers: config.GoHandlers, OnlyQueue: true}
	config.Fleet = fleet.NewMembership(config.Store.DB, fleet.ThisWorker(config.Slots, config.Store.queues), abilities)
	return New(config)
}

// run works until the source is done.
func (f *fixture) run() *Source {
	f.T.Helper()
	source := newSource(f.config)
	require.NoError(f.T, engine.New(f.config.Slots, source).Run(f.T.Context(), nil))
	source.Fleet.Leave(f.T.Context())
	return source
}

// start works until the test ends.
func (f *fixture) start() *Source {
	started, abort, done := make(chan struct{}), make(chan struct{}), make(chan error)
	f.config.Started = func() { close(started) }
	source := newSource(f.config)
	go func() { done <- engine.New(f.config.Slots, source).Run(context.Background(), abort) }()
	f.T.Cleanup(func() {
		close(abort)
		require.NoError(f.T, <-done)
	})
	<-started
	return source
}
