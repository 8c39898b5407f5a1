// Package harness drives built binaries against a private database and site, for the end-to-end tests beside it.
package harness

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// TestWorker is the import path of a user's program with the Go handlers that most tests share.
const TestWorker = "github.com/queuety-worker/queuety-worker/test/e2e/testworker"

// Main is rigtest.Main for a package that tests no query plan. Its tables store no statistics, which nearly halves their cost.
func Main(m *testing.M) {
	rigtest.Main(m, "--innodb-stats-persistent=0")
}

// Env is a database with Queuety's tables, perhaps a site, and a program to run on them.
// Copy it and change a field to get another kind of worker on the same tables.
type Env struct {
	T    *testing.T
	DB   *rig.Database
	Site *rig.Site
	// Program is the import path of the binary.
	Program string
	// Vars are the environment variables that every command gets, as NAME=value.
	Vars []string
	// Dir is the commands' working folder, where handlers also keep their trace.
	Dir string
	// InProcess, if set, stands in for the binary in Run and MustRun. Start and Work always use the binary.
	InProcess func(e *Env, args []string) Result
}

// GoOnly gives a worker that has a DSN and no PHP.
func GoOnly(t *testing.T) *Env {
	t.Helper()
	return On(t, rigtest.Database(t), nil)
}

// WithSite gives a worker on a new site, which has testdata/php/plain.php among its must-use plugins.
func WithSite(t *testing.T, opts rig.SiteOptions) *Env {
	t.Helper()
	db := rigtest.Database(t)
	opts.MustUse = append(opts.MustUse, rigtest.Fixture("php/plain.php"))
	return On(t, db, rigtest.Site(t, db, opts))
}

// On gives a worker on a database and, unless it is nil, a site. It creates any missing table with the prefix wp_.
func On(t *testing.T, db *rig.Database, site *rig.Site) *Env {
	t.Helper()
	env := &Env{T: t, DB: db, Site: site, Program: TestWorker, Dir: t.TempDir()}
	tables := env.Database()
	require.NoError(t, schema.Install(t.Context(), tables))
	require.NoError(t, tables.Close())
	if site == nil {
		return env.WithoutPHP()
	}
	env.Vars = []string{"QUEUETY_WORKER_PATH=" + site.Dir}
	return env
}

// WithoutPHP gives a Go-only worker on the same tables, with the same trace.
func (e *Env) WithoutPHP() *Env {
	other := *e
	other.Vars = []string{"QUEUETY_WORKER_DSN=" + e.DB.DSN}
	return &other
}

// Within gives a subtest its own view, with more environment variables.
func (e *Env) Within(t *testing.T, vars ...string) *Env {
	view := *e
	view.T, view.Vars = t, slices.Concat(e.Vars, vars)
	return &view
}

// Apart gives a view on the same site and tables whose handlers have a trace of their own, and are released on their own.
func (e *Env) Apart(t *testing.T) *Env {
	view := e.Within(t)
	view.Dir = t.TempDir()
	return view
}

// Open connects as a user's program would.
func (e *Env) Open() *wpdb.DB {
	e.T.Helper()
	return (*wpdb.DB)(e.Database())
}

// Database connects as the worker does.
func (e *Env) Database() *database.DB {
	e.T.Helper()
	db, err := database.Open(e.T.Context(), database.Config{DSN: e.DB.DSN})
	require.NoError(e.T, err)
	e.T.Cleanup(func() { _ = db.Close() })
	return db
}

// Eval runs PHP code in the booted site, and returns what it printed.
func (e *Env) Eval(code string) string {
	e.T.Helper()
	return rigtest.Eval(e.T, e.Site, code)
}

// WaitFor polls until cond holds.
func (e *Env) WaitFor(what string, cond func() bool) {
	e.T.Helper()
	rigtest.WaitFor(e.T, what, cond)
}

func (e *Env) path(name string) string {
	return filepath.Join(e.Dir, name)
}
