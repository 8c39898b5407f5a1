package site_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

// layOut makes a folder of empty files, whose paths are separated by spaces.
func layOut(t *testing.T, files string) (root string) {
	t.Helper()
	root = t.TempDir()
	for file := range strings.FieldsSeq(files) {
		path := filepath.Join(root, file)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	return root
}

func TestLocateFindsCore(t *testing.T) {
	t.Parallel()
	for files, core := range map[string]string{
		"wp-load.php":                               ".",
		"wp-load.php wp/wp-load.php index.php":      ".",
		"wp-config.php wp/wp-load.php":              "wp",
		"index.php wordpress/wp-load.php":           "wordpress",
		"web/wp-config.php web/wp/wp-load.php":      "web/wp",
		"index.php wp/readme wordpress/wp-load.php": "wordpress",
	} {
		root := layOut(t, files)
		got, err := site.Locate(root)
		require.NoError(t, err, files)
		assert.Equal(t, filepath.Join(root, core), got, files)
	}
}

func TestLocateRefusesAFolderThatIsNotTheSites(t *testing.T) {
	t.Parallel()
	for _, files := range []string{"", "wp-config.php", "wordpress/wp-load.php wordpress/wp-config.php"} {
		_, err := site.Locate(layOut(t, files))
		assert.ErrorContains(t, err, "is not a WordPress site", files)
	}
}

func TestLocateKeepsAReleaseLink(t *testing.T) {
	t.Parallel()
	root := layOut(t, "releases/1/wp-load.php")
	current := filepath.Join(root, "current")
	require.NoError(t, os.Symlink("releases/1", current))

	got, err := site.Locate(current + "/")

	require.NoError(t, err)
	assert.Equal(t, current, got)
}

// Not parallel, since it changes the working folder.
func TestLocateUpwardFindsTheNearestSite(t *testing.T) {
	root := layOut(t, "wp-load.php uploads/a/file shop/wp-load.php shop/wp-content/file")
	for from, core := range map[string]string{".": ".", "uploads/a": ".", "shop": "shop", "shop/wp-content": "shop"} {
		t.Chdir(filepath.Join(root, from))
		got, err := site.LocateUpward()
		require.NoError(t, err, from)
		assert.Equal(t, filepath.Join(root, core), got, from)
	}
}

// Not parallel, since it changes the working folder.
func TestWorkingFolderIsNamedByItsReleaseLink(t *testing.T) {
	for name, c := range map[string]struct {
		release, links, pwd, want string
	}{
		"$PWD has the link":           {"builds/1", "live", "live", "live"},
		"current is beside releases":  {"releases/1", "current previous", "", "current"},
		"current is beside a release": {"build-1", "current", "", "current"},
		"one link is beside releases": {"releases/1", "html", "", "html"},
		"two links are":               {"releases/1", "html staging", "", "releases/1"},
		"a link that may be anything": {"shop", "staging", "", "shop"},
	} {
		t.Run(name, func(t *testing.T) {
			root, err := filepath.EvalSymlinks(layOut(t, c.release+"/web/wp-load.php"))
			require.NoError(t, err)
			for link := range strings.FieldsSeq(c.links) {
				require.NoError(t, os.Symlink(c.release, filepath.Join(root, link)))
			}
			t.Chdir(filepath.Join(root, c.release, "web"))
			t.Setenv("PWD", filepath.Join(root, c.pwd, "web"))

			found, err := site.LocateUpward()
			require.NoError(t, err)
			relative, err := site.Locate("../web")
			require.NoError(t, err)
			absolute, err := site.Locate(filepath.Join(root, c.release, "web"))
			require.NoError(t, err)

			assert.Equal(t, filepath.Join(root, c.want, "web"), found)
			assert.Equal(t, found, relative)
			assert.Equal(t, filepath.Join(root, c.release, "web"), absolute)
		})
	}
}
