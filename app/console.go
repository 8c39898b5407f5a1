package app

import (
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// console is a command's output: results on stdout, and the log and a line of progress on stderr.
type console struct {
	quiet bool
	log   *slog.Logger

	mu sync.Mutex
	// progress is the line that stands below the log on a terminal.
	progress string
}

func newConsole(quiet bool) *console {
	c := &console{quiet: quiet}
	level := slog.LevelInfo
	if quiet {
		level = slog.LevelError
	}
	// The text handler quotes whatever is not printable, so a job's text can forge no line and move no cursor.
	c.log = slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{Level: level}))
	return c
}

const clearLine = "\r\x1b[K"

// Write writes a log line above the line of progress.
func (c *console) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress == "" {
		return os.Stderr.Write(line)
	}
	_, err := fmt.Fprint(os.Stderr, clearLine, string(line), c.progress)
	return len(line), err
}

func (c *console) showProgress(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress = line
	fmt.Fprint(os.Stderr, clearLine, line)
}

// say prints a line for people, unless --quiet was given.
func (c *console) say(format string, args ...any) {
	if !c.quiet {
		fmt.Println(printable(fmt.Sprintf(format, args...)))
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
