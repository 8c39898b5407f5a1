package watch

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	// codeFolders are those in wp-content that are deployed. Sites write to the others.
	codeFolders = []string{"plugins", "mu-plugins", "themes", "vendor"}
	// dataFolders are written to wherever they are.
	dataFolders = []string{"cache", "logs", "tmp", "uploads"}
)

// layout is the real paths of a site's parts.
type layout struct {
	root, content string
	packages      []string
}

// packageOf returns the plugin, theme or part of core that holds a path, if any does.
func (l layout) packageOf(path string) string {
	for _, dir := range l.packages {
		if rest, found := strings.CutPrefix(path, dir); found && (rest == "" || rest[0] == '/') {
			return dir
		}
	}
	return ""
}

// holdsData reports whether a folder is more likely written by the site than by a deploy.
func (l layout) holdsData(dir string) bool {
	base := l.packageOf(dir)
	if base == "" {
		base = l.root
		if below, found := strings.CutPrefix(dir, l.content+"/"); found {
			if first, _, _ := strings.Cut(below, "/"); !slices.Contains(codeFolders, first) {
				return true
			}
		}
	}
	way, _ := filepath.Rel(base, dir) // both are absolute
	return slices.ContainsFunc(strings.Split(way, "/"), func(name string) bool { return slices.Contains(dataFolders, name) })
}

// shorten is for the log.
func (l layout) shorten(path string) string {
	return strings.TrimPrefix(path, l.root+"/")
}
