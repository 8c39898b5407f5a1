package app

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
)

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

func newConsole(quiet bool) *console {
	c := &console{quiet: quiet, stdout: os.Stdout, stderr: os.Stderr}
	c.logAs("")
	return c
}

// openConsole follows --quiet and --log-format.
func openConsole(c *cli.Context) (*console, error) {
	format := strings.ToLower(text(c, "log-format"))
	if format != "" && format != "text" && format != "json" {
		return nil, fmt.Errorf("--log-format is %q, but must be text or json", text(c, "log-format"))
	}
	out := newConsole(c.Bool("quiet"))
	out.logAs(format)
	out.saysInLog = format == "json" && c.Command.Name == "work"
	if c.Command.Name == "work" || c.Command.Name == "flush" {
		out.neverBlock(format)
	}
	return out, nil
}

// about returns a console whose log names a site.
func (c *console) about(site string) *console {
	return &console{quiet: c.quiet, log: c.log.With("site", site), saysInLog: c.saysInLog, stdout: c.stdout, stderr: c.stderr}
}

// neverBlock keeps a reader from holding up jobs. Other commands wait for theirs, which may be a pager.
func (c *console) neverBlock(format string) {
	describeGap := func(lines int) []byte {
		var line bytes.Buffer
		slog.New(newLogHandler(format, &line, slog.LevelWarn)).Warn("lines were dropped here, because their reader fell behind", "lines", lines)
		return line.Bytes()
	}
	stdout.onGap(describeGap)
	stderr.onGap(describeGap)
	c.stdout, c.stderr = stdout, stderr
}

func (c *console) logAs(format string) {
	level := slog.LevelInfo
	if c.quiet {
		level = slog.LevelError
	}
	c.log = slog.New(newLogHandler(format, c, level))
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
	c.progress = line
	fmt.Fprint(c.stderr, clearLine, line)
}

// say prints a line for people, unless --quiet was given.
func (c *console) say(format string, args ...any) {
	if c.saysInLog {
		c.log.Info(fmt.Sprintf(format, args...))
	} else if !c.quiet {
		fmt.Fprintln(c.stdout, printable(fmt.Sprintf(format, args...)))
	}
}

// succeed confirms in WP-CLI's manner.
func (c *console) succeed(format string, args ...any) {
	c.say("Success: "+format, args...)
}

// printable escapes the characters with which text from a job could control a terminal.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) && r != utf8.RuneError {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}
