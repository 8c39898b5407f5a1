package bridge

import (
	"bytes"
	"embed"
	"io/fs"
	"sync"
)

//go:embed php/*.php
var phpFiles embed.FS

// loader is all that PHP gets as an argument. The program itself comes through standard input,
// so it needs no file that could be cleaned away, and handlers then find that input at its end.
const loader = `if (PHP_VERSION_ID < 80200) { echo 'PHP ', PHP_VERSION, ' is too old: 8.2 or later is needed'; exit(1); }` +
	` eval(stream_get_contents(STDIN)); // queuety-worker`

// strictTypes may stand only once in a program, at its start.
const strictTypes = "declare(strict_types=1);"

// program joins the files. Class names are capitalized, so main.php sorts last.
var program = sync.OnceValue(func() []byte {
	joined := []byte(strictTypes)
	names, _ := fs.Glob(phpFiles, "php/*.php") // the pattern is valid
	for _, name := range names {
		source, _ := phpFiles.ReadFile(name) // embedded files can be read
		joined = append(joined, body(source)...)
	}
	return joined
})

func body(source []byte) []byte {
	_, after, _ := bytes.Cut(source, []byte(strictTypes))
	return after
}
