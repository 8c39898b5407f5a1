package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	// link matches inline links, images and the definitions of reference links.
	link        = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)`)
	external    = regexp.MustCompile(`^[a-z]+:`)
	heading     = regexp.MustCompile(`(?m)^#{1,6} +(.*\S)`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pM\pN_ -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	assert.Empty(t, deadLinks(t, os.DirFS("../.."), "README.md", "CHANGELOG.md", "docs", "examples"))
}

func TestDeadLinksAreFound(t *testing.T) {
	t.Parallel()
	files := fstest.MapFS{
		"README.md": {Data: []byte("# Sizing `--workers`\n## The plugin's [DB_HOST](x.md)\n## Größe\n## Größe\n```sh\n# comment\n```\n")},
		"docs/page.md": {Data: []byte(strings.Join([]string{
			"# Top",
			"[a](#top) [b](../docs) [c](/README.md) [d](https://example.com/#x) `[e](code.md)`",
			"[f](../README.md#sizing---workers) [g](../README.md#the-plugins-db_host) [h](../README.md#größe-1)",
			"[i](#gone) ![j](gone.png) [`k`](../README.md#comment) [l](../README.md#größe-2)",
			"[m]: README.md",
		}, "\n"))},
	}
	assert.Equal(t, []string{
		"docs/page.md: #gone", "docs/page.md: gone.png", "docs/page.md: ../README.md#comment",
		"docs/page.md: ../README.md#größe-2", "docs/page.md: README.md",
	}, deadLinks(t, files, "docs"))
}

// deadLinks checks the Markdown files at and below roots.
func deadLinks(t *testing.T, files fs.FS, roots ...string) (dead []string) {
	t.Helper()
	for _, root := range roots {
		require.NoError(t, fs.WalkDir(files, root, func(page string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(page) != ".md" {
				return err
			}
			text, err := prose(files, page)
			for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
				if target := found[1]; !external.MatchString(target) && !exists(files, page, target) {
					dead = append(dead, page+": "+target)
				}
			}
			return err
		}))
	}
	return dead
}

func exists(files fs.FS, page, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	switch {
	case file == "":
		file = page
	case path.IsAbs(file):
		file = path.Join(".", file)
	default:
		file = path.Join(path.Dir(page), file)
	}
	if anchor == "" {
		_, err := fs.Stat(files, file)
		return err == nil
	}
	text, err := prose(files, file)
	return err == nil && anchors(text)[anchor]
}

func prose(files fs.FS, page string) (string, error) {
	content, err := fs.ReadFile(files, page)
	return codeBlock.ReplaceAllString(string(content), ""), err
}

// anchors follows GitHub: lower case, no punctuation, a hyphen for each space, and a number on each repeat.
func anchors(text string) map[string]bool {
	all := map[string]bool{}
	for _, found := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
		anchor := name
		for n := 1; all[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", name, n)
		}
		all[anchor] = true
	}
	return all
}
