package app

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/queuety-worker/queuety-worker/internal/output"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

var stdout, stderr = output.NewOutlet(os.Stdout), output.NewOutlet(os.Stderr)

func droppedLines() int64 {
	return stdout.Dropped() + stderr.Dropped()
}

// console is a command's output: results on stdout, and the log and a line of progress on stderr.
type console struct {
	quiet bool
	log   *slog.Logger
	// saysInLog is for a service whose two streams are collected as one log.
	saysInLog      bool
	stdout, stderr io.Writer

	mu sync.Mutex
	// progress is the line that stands below the log on a terminal.
	progress string
}

// openConsole follows --quiet, --debug and --log-format.
func openConsole(c *cli.Context) (*console, error) {
	format, err := parseChoice("--log-format", text(c, "log-format"), "text", "json")
	if err != nil {
		return nil, err
	}
	out := &console{quiet: c.Bool("quiet"), stdout: os.Stdout, stderr: os.Stderr}
	level := slog.LevelInfo
	if c.Bool("debug") {
		level = slog.LevelDebug
	} else if out.quiet {
		level = slog.LevelError
	}
	out.log = slog.New(output.NewLogHandler(format, out, level))
	out.saysInLog = format == "json" && c.Command.Name == "work"
	if c.Command.Name == "work" || c.Command.Name == "flush" {
		out.neverBlock(format)
	}
	return out, nil
}

// neverBlock keeps a reader from holding up jobs. Other commands wait for theirs, which may be a pager.
func (c *console) neverBlock(format string) {
	describeGap := func(lines int) []byte {
		var line bytes.Buffer
		slog.New(output.NewLogHandler(format, &line, slog.LevelWarn)).Warn("lines were dropped here, because their reader fell behind", "lines", lines)
		return line.Bytes()
	}
	stdout.OnGap(describeGap)
	stderr.OnGap(describeGap)
	c.stdout, c.stderr = stdout, stderr
}

const clearLine = "\r\x1b[K"

// Write writes a log line above the line of progress.
func (c *console) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress == "" {
		return c.stderr.Write(line)
	}
	_, err := fmt.Fprint(c.stderr, clearLine, string(line), c.progress)
	return len(line), err
}

func (c *console) showProgress(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if line != c.progress {
		c.progress = line
		fmt.Fprint(c.stderr, clearLine, line)
	}
}

// say prints a line for people, unless --quiet was given.
func (c *console) say(format string, args ...any) {
	if c.saysInLog {
		c.log.Info(fmt.Sprintf(format, args...))
	} else if !c.quiet {
		fmt.Fprintln(c.stdout, words.Printable(fmt.Sprintf(format, args...)))
	}
}

// succeed confirms in WP-CLI's manner.
func (c *console) succeed(format string, args ...any) {
	c.say("Success: "+format, args...)
}

// confirm is succeed for a step that may have failed, whose error it passes on.
func (c *console) confirm(err error, format string, args ...any) error {
	if err == nil {
		c.succeed(format, args...)
	}
	return err
}

// trackProgress returns what keeps a line on a terminal up to date, and anywhere else nil.
func (c *console) trackProgress(ctx context.Context, store *queue.Store) func(int, *rows.Entry) {
	if c.quiet || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	var expected int64
	due, _ := store.CountDue(ctx) // the total is only a courtesy, and the worker reports a broken database
	for _, count := range due {
		expected += count.Jobs
	}
	c.showProgress(fmt.Sprintf("Flushing: 0 of %d jobs", expected))

	began := time.Now()
	var drawn timing.Throttle
	var attempts, failures int64
	return func(_ int, ending *rows.Entry) {
		if attempts++; ending.Event == rows.Retried || ending.Event == rows.Buried {
			failures++
		}
		if drawn.Allows("progress", 100*time.Millisecond) {
			c.showProgress(fmt.Sprintf("Flushing: %d of %d jobs, %d failed, %.0f a second",
				attempts, max(expected, attempts), failures, float64(attempts)/time.Since(began).Seconds()))
		}
	}
}
