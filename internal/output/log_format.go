package output

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/queuety-worker/queuety-worker/internal/words"
)

// NewLogHandler takes text, json, or no format for what suits standard error.
// Every format quotes what is not printable, so a job's text can forge no line and move no cursor.
func NewLogHandler(format string, out io.Writer, level slog.Level) slog.Handler {
	switch {
	case format == "json":
		return slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level, ReplaceAttr: durationInSeconds})
	case format == "" && term.IsTerminal(int(os.Stderr.Fd())):
		return newTerminalHandler(out, level)
	}
	return slog.NewTextHandler(out, &slog.HandlerOptions{Level: level})
}

func durationInSeconds(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindDuration {
		return slog.Float64(attr.Key, attr.Value.Duration().Seconds())
	}
	return attr
}

// terminalHandler starts a line with the time of day, the level and the message as plain words.
type terminalHandler struct {
	// Handler writes only the attributes, to line.
	slog.Handler
	out  io.Writer
	mu   *sync.Mutex
	line *bytes.Buffer
}

func newTerminalHandler(out io.Writer, level slog.Level) slog.Handler {
	line := new(bytes.Buffer)
	attributes := slog.NewTextHandler(line, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey || attr.Key == slog.LevelKey || attr.Key == slog.MessageKey {
			return slog.Attr{}
		}
		return attr
	}})
	return terminalHandler{Handler: attributes, out: out, mu: new(sync.Mutex), line: line}
}

func (h terminalHandler) Handle(ctx context.Context, record slog.Record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.line.Reset()
	fmt.Fprintf(h.line, "%s %-5s %s  ", record.Time.Format(time.TimeOnly), record.Level, words.Printable(record.Message))
	if err := h.Handler.Handle(ctx, record); err != nil {
		return err
	}
	_, err := h.out.Write(append(bytes.TrimSpace(h.line.Bytes()), '\n'))
	return err
}

func (h terminalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h terminalHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}
