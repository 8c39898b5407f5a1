package bridge

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// tailBytes is how much of a process's last output is kept, to explain its death.
	tailBytes = 2048
	// linesPerSecond keeps a flood of output from filling the log.
	linesPerSecond = 200
	// lineWait is how long the end of a line is waited for.
	lineWait = 100 * time.Millisecond
)

// output takes all that a process prints, and logs it line by line once the process has booted.
type output struct {
	log *slog.Logger
	// secret is the database password, which PHP's own error messages can contain.
	secret atomic.Pointer[string]

	mu       sync.Mutex
	booted   bool
	tail     []byte
	line     []byte
	flushDue bool
	second   time.Time
	printed  int
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail, p[max(len(p)-tailBytes, 0):]...)
	o.tail = o.tail[max(len(o.tail)-tailBytes, 0):]
	if o.booted {
		for piece := range bytes.Lines(p) {
			o.line = append(o.line, piece[:min(len(piece), tailBytes-len(o.line))]...)
			if piece[len(piece)-1] == '\n' {
				o.logLine()
			}
		}
		if len(o.line) > 0 && !o.flushDue {
			o.flushDue = true
			time.AfterFunc(lineWait, o.flush)
		}
	}
	return len(p), nil
}

func (o *output) logLine() {
	line := bytes.TrimSpace(o.line)
	o.line = o.line[:0]
	if len(line) == 0 {
		return
	}
	if time.Since(o.second) > time.Second {
		o.second, o.printed = time.Now(), 0
	}
	if o.printed++; o.printed < linesPerSecond {
		o.log.Info("PHP printed", "text", o.conceal(string(line)))
	} else if o.printed == linesPerSecond {
		o.log.Warn("PHP prints too much; some of it is left out")
	}
}

// flush logs a last line that had no end.
func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushDue = false
	o.logLine()
}

func (o *output) learn(secret string, booted bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.secret.Store(&secret)
	o.booted = o.booted || booted
}

// forget keeps what one job printed from being taken for the cause of a later one's death.
func (o *output) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = o.tail[:0]
}

// last returns the end of what was printed.
func (o *output) last() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.TrimSpace(o.conceal(string(o.tail)))
}

// shortestSecret keeps a development password such as "root" from blanking out ordinary words.
const shortestSecret = 6

func (o *output) conceal(text string) string {
	if secret := o.secret.Load(); secret != nil && len(*secret) >= shortestSecret {
		return strings.ReplaceAll(text, *secret, "[password]")
	}
	return text
}
