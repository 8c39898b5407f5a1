package rigtest

import (
	"os"
	"path/filepath"
)

// moduleRoot is found before any test can change the working directory.
var moduleRoot = findModuleRoot()

// Fixture returns the absolute path of a file under the repository's testdata folder.
func Fixture(name string) string {
	return filepath.Join(moduleRoot, "testdata", name)
}

// findModuleRoot returns the nearest folder with a go.mod at or above the working directory, or "" if there is none.
func findModuleRoot() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}
