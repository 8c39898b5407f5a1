package site

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/advice"
)

// coreFolders are the places of WordPress below a project's root: the root itself, the usual names of
// core in a folder of its own, and Bedrock's.
var coreFolders = []string{".", "wp", "wordpress", filepath.Join("web", "wp")}

// Locate returns the folder with wp-load.php that path stands for. Symbolic links are kept, so that
// a new PHP process follows a release link that has been swapped.
func Locate(path string) (string, error) {
	dir := filepath.Clean(path)
	if !filepath.IsAbs(dir) {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return "", fmt.Errorf("resolve --path: %w", err)
		}
		dir = throughReleaseLink(absolute)
	}
	if _, err := os.Stat(dir); err != nil {
		return "", advice.With(fmt.Errorf("cannot use --path: %w", err), "give the folder that holds wp-load.php")
	}
	if core, ok := coreIn(dir); ok {
		return core, nil
	}
	return "", advice.With(fmt.Errorf("%s is not a WordPress site", dir), "give --path the folder that holds wp-load.php")
}

// LocateUpward finds the site that the current folder is in.
func LocateUpward() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("find the current folder: %w", err)
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if core, ok := coreIn(dir); ok {
			return throughReleaseLink(core), nil
		}
		if dir == filepath.Dir(dir) {
			return "", advice.With(fmt.Errorf("found no WordPress site in %s or above it", start), "give --path, or --dsn for Go handlers alone")
		}
	}
}

func coreIn(dir string) (string, bool) {
	for _, folder := range coreFolders {
		core := filepath.Join(dir, folder)
		// A site that merely sits in dir, such as /usr/share/wordpress in /usr/share, is not dir's.
		if exists(core, "wp-load.php") && (folder == "." || exists(filepath.Dir(core), "wp-config.php") || exists(dir, "index.php")) {
			return core, true
		}
	}
	return "", false
}

// throughReleaseLink puts the release link back into a path that comes from the current folder. The system knows only
// where the link led, so unless $PWD has kept it, it is looked for where deploy tools put it.
func throughReleaseLink(dir string) string {
	if target, _ := filepath.EvalSymlinks(dir); target != dir {
		return dir
	}
	for release := dir; release != filepath.Dir(release); release = filepath.Dir(release) {
		if link := linkTo(release); link != "" {
			return link + strings.TrimPrefix(dir, release)
		}
	}
	return dir
}

// linkTo returns the link named current in one of the two folders above a release, or else the only link beside its folder "releases".
// Any other link could later lead to another site.
func linkTo(release string) string {
	parent := filepath.Dir(release)
	leadsElsewhere := func(link string) bool {
		target, _ := filepath.EvalSymlinks(link)
		return target != release || link == release
	}
	for _, dir := range []string{parent, filepath.Dir(parent)} {
		if link := filepath.Join(dir, "current"); !leadsElsewhere(link) {
			return link
		}
	}
	if filepath.Base(parent) != "releases" {
		return ""
	}
	var links []string
	entries, _ := os.ReadDir(filepath.Dir(parent)) // then there is no link to be found
	for _, entry := range entries {
		if link := filepath.Join(filepath.Dir(parent), entry.Name()); !leadsElsewhere(link) {
			links = append(links, link)
		}
	}
	if len(links) != 1 {
		return ""
	}
	return links[0]
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}
