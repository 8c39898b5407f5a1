// Package app is the command line of queuety-worker. A program with Go handlers gets all of it by calling [Main].
package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/process"
	"github.com/queuety-worker/queuety-worker/internal/words"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// Main runs the command in os.Args with the given Go handlers, which may be nil, and exits:
// with 0 on success, and with 1 after printing an error.
func Main(registry *jobs.Registry) {
	for i, arg := range os.Args {
		os.Args[i] = strings.Clone(arg) // the originals are about to be overwritten
	}
	process.HideArguments(os.Args, func(i int) bool {
		return i > 0 && slices.ContainsFunc(append([]string{"dsn"}, secretFlags...), func(secret string) bool {
			return strings.HasPrefix(strings.TrimLeft(os.Args[i], "-"), secret+"=") || strings.TrimLeft(os.Args[i-1], "-") == secret
		})
	})
	status := 0
	if err := process.WithHeapFloor(func() error { return run(registry, os.Args) }); err != nil {
		status = 1
		stderr.Flush() // or this line might be among those dropped
		printError(err.Error())
	}
	var streams sync.WaitGroup
	streams.Go(stdout.Flush)
	streams.Go(stderr.Flush)
	streams.Wait()
	os.Exit(status)
}

func printError(message string) {
	fmt.Fprintln(stderr, "Error:", words.Printable(strings.ReplaceAll(message, "\n", "; ")))
}

// program is what every command has to work with.
type program struct {
	registry   *jobs.Registry
	goHandlers []string
	// repeatsURL is noted here, since the library keeps only a flag's last value.
	repeatsURL bool
}

// programKey finds the program in the app's metadata.
const programKey = "program"

func run(registry *jobs.Registry, args []string) error {
	goHandlers, err := registry.Names()
	if err != nil {
		return err
	}
	p := &program{registry: registry, goHandlers: goHandlers}
	app := p.commandLine()
	if len(args) == 2 {
		// These two serve the completion scripts and the package's build, and are in no help.
		switch args[1] {
		case "__complete":
			return answerShell(app, os.Stdin, os.Stdout)
		case "__manual":
			return writeManual(app, os.Stdout)
		}
	}
	ordered, err := reorder(app, args[1:])
	if err != nil {
		return err
	}
	if ordered[0] == "--version" {
		return printVersion()
	}
	if err := prepareEnvironment(app.Commands, ordered); err != nil {
		return err
	}
	if countFlag(ordered, "where") > 1 { // the library would keep the last, and so pick more jobs than were meant
		return errors.New("--where takes one field; narrow the jobs further with --search")
	}
	p.repeatsURL, app.Metadata = countFlag(ordered, "url") > 1, map[string]any{programKey: p}
	return app.RunContext(context.Background(), append(args[:1:1], ordered...))
}

func (p *program) commandLine() *cli.App {
	return &cli.App{
		Name:            "queuety-worker",
		Usage:           "run the jobs of a WordPress site that uses the Queuety plugin",
		UsageText:       "queuety-worker COMMAND [ARGUMENTS] [FLAGS]",
		Description:     "Flags may stand anywhere. See `queuety-worker COMMAND --help` for a command's own.",
		Flags:           append(commonFlags(), versionFlag),
		Commands:        p.commands(),
		HideHelpCommand: true,
		ExitErrHandler:  func(*cli.Context, error) {}, // only Main exits
	}
}
