// Package rigtest ties the rig's servers and sites to the life of a test. A package that uses it needs:
//
//	func TestMain(m *testing.M) { rigtest.Main(m) }
package rigtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// shared is what the tests of one binary have in common. Main releases it.
var shared struct {
	cache rig.Cache

	serverArgs []string
	serverOnce sync.Once
	server     *rig.Server
	serverErr  error
}

// Main runs the tests, releases what they shared, fails on leaked goroutines and exits.
// serverArgs are options for the server that they share.
func Main(m *testing.M, serverArgs ...string) {
	shared.serverArgs = serverArgs
	code, err := run(m)
	if err == nil && code == 0 { // a failed test may well leave goroutines behind
		err = goleak.Find()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rigtest:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	cache, removeCache, err := openCache()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, removeCache()) }()
	if err := speedUpPHP(cache); err != nil {
		return 0, err
	}
	shared.cache = cache

	// Tests spend much of their time waiting for other processes. A package's own choice, and the flag, still win.
	if parallel := flag.Lookup("test.parallel"); parallel.Value.String() == parallel.DefValue {
		if err := parallel.Value.Set(strconv.Itoa(2 * runtime.GOMAXPROCS(0))); err != nil {
			return 0, err
		}
	}

	code = m.Run()
	if shared.server != nil {
		err = shared.server.Stop()
	}
	return code, err
}

// Slow leaves a test out under -short, and so to scripts/test --all.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow; scripts/test --all runs it")
	}
}

// Engine returns the engine under test: QUEUETY_TEST_ENGINE is "mariadb", the default, or "mysql".
func Engine(t testing.TB) rig.Engine {
	t.Helper()
	name := os.Getenv("QUEUETY_TEST_ENGINE")
	require.Contains(t, []string{"", "mariadb", "mysql"}, name, "unknown QUEUETY_TEST_ENGINE")
	if name == "mysql" {
		return rig.MySQL
	}
	return rig.MariaDB
}

// Database returns a fresh database that is dropped when the test ends. It is safe in parallel tests.
// The first call starts the server that the whole test binary shares.
func Database(t testing.TB) *rig.Database {
	t.Helper()
	requireMain(t)
	engine := Engine(t)
	shared.serverOnce.Do(func() {
		shared.server, shared.serverErr = rig.StartServer(context.Background(), rig.ServerOptions{Engine: engine, Args: shared.serverArgs, Cache: shared.cache})
	})
	require.NoError(t, shared.serverErr)

	db, err := shared.server.NewDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// Server starts a server for this test alone, which may stop it early. The engine under test replaces opts.Engine.
func Server(t testing.TB, opts rig.ServerOptions) *rig.Server {
	t.Helper()
	opts.Engine, opts.Cache = Engine(t), shared.cache
	server, err := rig.StartServer(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })
	return server
}

// Galera starts a cluster of two nodes for this test alone. It skips the test if this machine has no Galera.
func Galera(t testing.TB) []*rig.Server {
	t.Helper()
	skipIfAbsent(t, rig.CheckGalera())
	nodes, err := rig.StartGalera(t.Context(), shared.cache)
	for _, node := range nodes {
		t.Cleanup(func() { require.NoError(t, node.Stop()) })
	}
	require.NoError(t, err)
	return nodes
}

// Redis starts a Redis server for this test alone, which may stop and restart it.
func Redis(t testing.TB) *rig.Redis {
	t.Helper()
	redis, err := rig.StartRedis(t.Context())
	require.NoError(t, err)
	t.Cleanup(redis.Stop)
	return redis
}

// Memcached starts a Memcached server for this test alone, which may stop and restart it.
func Memcached(t testing.TB) *rig.Memcached {
	t.Helper()
	memcached, err := rig.StartMemcached(t.Context())
	require.NoError(t, err)
	t.Cleanup(memcached.Stop)
	return memcached
}

// Part returns the folder of a part of real sites, such as "hyperdb". It skips the test if this machine has no copy.
func Part(t testing.TB, name string) string {
	t.Helper()
	dir, err := rig.PartDir(name)
	skipIfAbsent(t, err)
	return dir
}

func skipIfAbsent(t testing.TB, absence error) {
	t.Helper()
	if absence != nil {
		// go test shows the reason for a skip only with -v.
		fmt.Fprintf(os.Stderr, "NOTICE: skipping %s: %v\n", t.Name(), absence)
		t.SkipNow()
	}
}

// Site installs a lean site that is removed when the test ends. It skips the test if opts needs the plugin
// or another part, and this machine has no copy.
func Site(t testing.TB, db *rig.Database, opts rig.SiteOptions) *rig.Site {
	t.Helper()
	skipIfAbsent(t, opts.CheckParts())
	opts.Cache, opts.Lean = shared.cache, true
	site, err := rig.NewSite(t.Context(), db, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, site.Remove()) })
	return site
}

// Eval runs PHP code in the booted site and returns what it printed. The test fails if the code does.
func Eval(t testing.TB, site *rig.Site, code string) string {
	t.Helper()
	output, err := site.Eval(t.Context(), code)
	require.NoError(t, err)
	return output
}

func requireMain(t testing.TB) {
	t.Helper()
	require.NotEmpty(t, shared.cache, "this package's TestMain must call rigtest.Main")
}
