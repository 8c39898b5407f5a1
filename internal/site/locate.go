package site

import (
	"fmt"
	"os"
	"path/filepath"
)

// coreFolders are the places of WordPress below a project's root: the root itself, the usual names of
// core in a folder of its own, and Bedrock's.
var coreFolders = []string{".", "wp", "wordpress", filepath.Join("web", "wp")}

// Locate returns the folder with wp-load.php that path stands for. Symbolic links are kept, so that
// a new PHP process follows a release link that has been swapped.
func Locate(path string) (string, error) {
	dir, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("resolve --path: %w", err)
	}
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("cannot use --path: %w; give the folder that holds wp-load.php", err)
	}
	if core, ok := coreIn(dir); ok {
		return core, nil
	}
	return "", fmt.Errorf("%s is not a WordPress site; give --path the folder that holds wp-load.php", dir)
}

// LocateUpward finds the site that the current folder is in.
func LocateUpward() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("find the current folder: %w", err)
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if core, ok := coreIn(dir); ok {
			return core, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("found no WordPress site in %s or above it; give --path, or --dsn for Go handlers alone", start)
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

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}
