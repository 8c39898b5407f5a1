// Package docs checks the manual.
package docs

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/queuety-worker/queuety-worker/"

// imports are the packages that an example may use.
var imports = []string{
	"context", "errors", "io/fs", "log/slog", "net/http", "os", "testing", "time", "github.com/stretchr/testify/assert",
	module + "app", module + "jobs", module + "jobs/jobstest", module + "limiter", module + "wpdb", module + "test/rig", module + "test/rig/rigtest",
}

// given is what the examples leave to the reader.
const given = `
type Settings struct{}
type ResizeArgs struct { File string; Width int }
var (
	ctx context.Context
	db *wpdb.DB
	reg *jobs.Registry
	dsn, name, title string
	id, productID int64
	resize func(context.Context, string, int) error
	addTag func(context.Context, *jobs.Job, struct{}) error
)`

var (
	example     = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	declaration = regexp.MustCompile(`^(func|type) `)
	unused      = regexp.MustCompile(`(declared|imported)( as \w+)? and not used`)
)

// The examples of a page form one package.
func TestGoExamplesCompile(t *testing.T) {
	t.Parallel()
	files := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(files, "gc", exportData(t)), Error: func(err error) {
		assert.Regexp(t, unused, err.Error(), "an example does not compile")
	}}
	parse := func(page string, line int, code string) *ast.File {
		source := fmt.Sprintf("package main\nimport (\"%s\")\n//line %s:%d\n%s", strings.Join(imports, `"; "`), page, line, code)
		file, err := parser.ParseFile(files, "", source, 0)
		require.NoError(t, err)
		return file
	}
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	examples := 0
	for _, page := range append(pages, "../../README.md", "../../examples/README.md") {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		text, parsed := string(content), []*ast.File{parse("given", 1, given)}
		for _, at := range example.FindAllStringSubmatchIndex(text, -1) {
			code := text[at[2]:at[3]]
			if !declaration.MatchString(code) {
				code = "func _() error { " + code + "return nil }"
			}
			parsed, examples = append(parsed, parse(page, strings.Count(text[:at[2]], "\n")+1, code)), examples+1
		}
		_, _ = config.Check(page, files, parsed, nil) // config.Error hears of each
	}
	assert.NotZero(t, examples)
}

func exportData(t *testing.T) importer.Lookup {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}"}, imports...)...)
	list.Stderr = os.Stderr
	listed, err := list.Output()
	require.NoError(t, err)
	paths := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		name, path, _ := strings.Cut(strings.TrimSpace(line), "=")
		paths[name] = path
	}
	return func(name string) (io.ReadCloser, error) { return os.Open(paths[name]) }
}
