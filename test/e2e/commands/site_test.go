package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestSiteIsFoundInEachLayout(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Vars = nil
	project := filepath.Join(t.TempDir(), "my projéct")
	move := func(from, to string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(to), 0o755))
		require.NoError(t, os.Rename(from, to))
	}
	worksFrom := func(name, folder string, flags ...string) {
		t.Run(name, func(t *testing.T) {
			view := env.Within(t, "TEST_DIR="+env.Dir)
			view.Dir = folder
			view.RequireWorks(phpHandler, flags...)
		})
	}

	worksFrom("from deep inside", filepath.Join(env.Site.Dir, "wp-content", "plugins"))
	worksFrom("by a relative path", filepath.Join(env.Site.Dir, "wp-content"), "--path=../")

	editConfig(env, `defined\('ABSPATH'\) \|\| .*`, `is_dir(__DIR__ . '/app') && define('WP_CONTENT_DIR', __DIR__ . '/app');`)
	web := filepath.Join(project, "web")
	core := filepath.Join(web, "wp")
	move(env.Site.Dir, core)
	move(filepath.Join(core, "wp-config.php"), filepath.Join(web, "wp-config.php"))
	worksFrom("with wp-config.php one level up", env.Dir, "--path="+core)

	move(filepath.Join(core, "wp-content"), filepath.Join(web, "app"))
	worksFrom("Bedrock, from its root", project)
	worksFrom("Bedrock, from its content", filepath.Join(web, "app", "plugins"))
	current := filepath.Join(t.TempDir(), "current")
	require.NoError(t, os.Symlink(project, current))
	worksFrom("Bedrock, through a release link", env.Dir, "--path="+current)
}

func TestEveryFormOfDBHost(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	port, socket := strconv.Itoa(env.DB.Server.Port), env.DB.Server.Socket
	noPort, noSocket := strconv.Itoa(harness.ClosedPort(t)), filepath.Join(env.Dir, "socket")

	// Only the way that a form stands for leads to the server.
	for name, c := range map[string]struct {
		host, defaultPort, defaultSocket string
		needsIPv6                        bool
	}{
		"host":                   {"127.0.0.1", port, noSocket, false},
		"host:port":              {"127.0.0.1:" + port, noPort, noSocket, false},
		"host:port:socket":       {"127.0.0.1:" + port + ":" + noSocket, noPort, noSocket, false},
		"localhost":              {"localhost", noPort, socket, false},
		"localhost:port":         {"localhost:" + noPort, noPort, socket, false},
		"localhost:socket":       {"localhost:" + socket, noPort, noSocket, false},
		"localhost:port:socket":  {"localhost:" + noPort + ":" + socket, noPort, noSocket, false},
		":socket":                {":" + socket, noPort, noSocket, false},
		"socket":                 {socket, noPort, socket, false}, // WordPress itself reads this as an empty host
		"empty":                  {"", noPort, socket, false},
		"IPv6":                   {"::1", port, noSocket, true},
		"IPv6 in brackets":       {"[::1]", port, noSocket, true},
		"IPv6 in brackets, port": {"[::1]:" + port, noPort, noSocket, true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.needsIPv6 && !rig.HasIPv6(t.Context()) {
				t.Skip("this machine has no ::1")
			}
			view := env.Within(t)
			redefine(view, "DB_HOST", c.host)
			view.RequireWorks(phpHandler, harness.PHPFlag(t, "-d mysqli.default_port="+c.defaultPort, "-d mysqli.default_socket="+c.defaultSocket))
		})
	}
}

func TestConfigReadsTheWorkersEnvironment(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	editConfig(env, `define\('DB_PASSWORD', .*`, `define('DB_PASSWORD', getenv('WORDPRESS_DB_PASSWORD'));`)

	env.Within(t, "WORDPRESS_DB_PASSWORD="+env.DB.Password).RequireWorks(phpHandler)
}

func TestURLPicksASiteOfANetwork(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{Plugin: rig.PluginActive, Multisite: true})
	completed := func(prefix string) int {
		return env.Int("SELECT COUNT(*) FROM " + prefix + "queuety_jobs WHERE status = 'completed'")
	}
	onMain := env.Add("go", `{}`)

	for i, address := range []string{"example.test/second", "https://EXAMPLE.test/second/"} {
		assert.Equal(t, fmt.Sprintf("Success: Dispatched job #%d\n", i+1), env.MustRun("dispatch", "go", "--url="+address))
	}
	for _, address := range []string{"example.test/third", "other.test", "other.test/second"} {
		env.AssertRefused([]string{"flush", "--url=" + address}, "no site at "+address, "--url")
	}
	env.AssertRefused(strings.Fields("flush --table-prefix=wp_2_"), "wp_queuety_jobs", "--url")

	env.MustRun("flush", "--url=example.test/second")
	assert.Equal(t, 2, completed("wp_2_"))
	assert.Equal(t, "pending", env.Job(onMain).Status)

	env.MustRun("flush")
	assert.Equal(t, 1, completed("wp_"))

	env.WithoutPHP().MustRun("dispatch", "go", "--table-prefix=wp_2_")
	env.WithoutPHP().MustRun("flush", "--table-prefix=wp_2_")
	assert.Equal(t, 3, completed("wp_2_"))
}

func TestPHPNeedsNoExtensionButMysqli(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})

	env.RequireWorks(phpHandler, harness.PHPFlag(t, "-n", "-d extension=mysqlnd", "-d extension=mysqli"))
}

func TestDSNOverrulesTheSitesConnection(t *testing.T) {
	t.Parallel()
	site, elsewhere := harness.WithSite(t, rig.SiteOptions{}), harness.GoOnly(t)
	onSite := site.Add(phpHandler, `{}`)

	elsewhere.RequireWorks(phpHandler, "--path="+site.Site.Dir)

	assert.Equal(t, "pending", site.Job(onSite).Status)
}
