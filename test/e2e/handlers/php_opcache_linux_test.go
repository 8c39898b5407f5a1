package handlers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

var longAgo = time.Unix(1e9, 0)

// writeVersion gives every version of a file the same size.
func writeVersion(t *testing.T, path string, version int, modified time.Time) string {
	t.Helper()
	harness.WriteFile(t, path, fmt.Sprintf("<?php return %d;", version))
	require.NoError(t, os.Chtimes(path, modified, modified))
	return path
}

type inclusion struct {
	Version  int
	IsCached bool
	Parent   int
}

func include(t *testing.T, env *harness.Env, path string) (got inclusion) {
	t.Helper()
	mark := ask(t, env, fmt.Sprintf(
		`return ['version' => require '%s', 'isCached' => opcache_is_script_cached(realpath('%[1]s')), 'parent' => posix_getppid()];`, path))
	require.NoError(t, json.Unmarshal(mark.Data, &got))
	return got
}

func withLibrary(t *testing.T) (env *harness.Env, file string) {
	t.Helper()
	env = withSite(t, rig.SiteOptions{})
	return env, writeVersion(t, filepath.Join(env.Site.Dir, "wp-content/plugins/library/code.php"), 1, longAgo)
}

func TestJobRunsTheCodeThatIsOnTheDisk(t *testing.T) {
	t.Parallel()
	now := time.Now().Truncate(time.Second)
	for name, deploy := range map[string]func(t *testing.T, file string, version int){
		"writes within one second": func(t *testing.T, file string, version int) {
			writeVersion(t, file, version, now.Add(time.Duration(version)*time.Millisecond))
		},
		"writes of the moment":   func(t *testing.T, file string, version int) { writeVersion(t, file, version, time.Now()) },
		"the same time and size": func(t *testing.T, file string, version int) { writeVersion(t, file, version, longAgo) },
		"a swapped link": func(t *testing.T, file string, version int) {
			release, link := t.TempDir(), filepath.Dir(file)
			writeVersion(t, filepath.Join(release, filepath.Base(file)), version, longAgo)
			require.NoError(t, os.Rename(link, filepath.Join(release, "last")))
			require.NoError(t, os.Symlink(release, link))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, file := withLibrary(t)
			// As on a host that reloads PHP-FPM at each deploy, and keeps compiled code in files.
			worker := env.Work("--workers=1",
				harness.PHPFlag(t, "-d opcache.validate_timestamps=0 -d opcache.revalidate_freq=900 -d opcache.file_cache="+t.TempDir()))
			require.True(t, include(t, env, file).IsCached)
			for version := 2; version <= 4; version++ {
				deploy(t, file, version)
				assert.Equal(t, version, include(t, env, file).Version)
			}
			worker.Stop()
		})
	}
}

func TestParentStaysWhileTheCodeDoes(t *testing.T) {
	t.Parallel()
	env, file := withLibrary(t)
	worker := env.Work("--workers=1")
	first := include(t, env, file)
	ask(t, env, `wp_upload_bits('file.txt', null, 'text');`)
	assert.Equal(t, first, include(t, env, file))
	worker.Stop()
}

func TestCodeIsCachedAgainByANewParent(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	for name, spoil := range map[string]func(t *testing.T, env *harness.Env, file string){
		"after a reset": func(t *testing.T, env *harness.Env, _ string) { ask(t, env, `opcache_reset();`) },
		"after it was full": func(t *testing.T, env *harness.Env, _ string) {
			ask(t, env, `for ($i = 0; !opcache_get_status(false)['cache_full']; $i++) {
				file_put_contents($file = getenv('TEST_DIR') . "/$i.php", '<?php');
				touch($file, 1000000000);
				require $file;
			}`)
		},
		"after a deploy of files that are younger than the parent": func(t *testing.T, env *harness.Env, file string) {
			writeVersion(t, file, 1, time.Now())
			for i := range 20 {
				writeVersion(t, filepath.Join(filepath.Dir(file), fmt.Sprint(i, ".php")), 1, time.Now())
			}
			ask(t, env, `foreach (glob('`+filepath.Dir(file)+`/*') as $file) { require $file; }`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, file := withLibrary(t)
			smallCache := harness.WriteFile(t, filepath.Join(env.Dir, "php"), "#!/bin/bash\n"+`exec php "${@/max_accelerated_files=*/max_accelerated_files=1500}"`)
			worker := env.Work("--workers=1", "--php="+smallCache)
			before := include(t, env, file)

			spoil(t, env, file)

			env.WaitFor("a new cache", func() bool {
				after := include(t, env, file)
				return after.Parent != before.Parent && after.IsCached
			})
			worker.Stop()
		})
	}
}
