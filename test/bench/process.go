package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The handlers of worker/main.go and php/handlers.php.
const (
	goHandler       = "act"
	goLimited       = "limited"
	goOtherLimited  = "other_limited"
	phpHandler      = `Bench\Act`
	phpLimited      = `Bench\Limited`
	phpOtherLimited = `Bench\OtherLimited`
)

var languages = map[string]string{goHandler: "Go", phpHandler: "PHP"}

const fourSlots = "--workers=4"

// limit is the rate limit of the limited handlers.
type limit struct {
	runs   int
	window time.Duration
}

func (l limit) String() string {
	return fmt.Sprintf("%s in %.0f s", grouped(l.runs), l.window.Seconds())
}

// launch says how to start our worker.
type launch struct {
	args []string
	// php boots the site. Without it the worker is Go-only.
	php   bool
	limit limit
	// dsn, if set, is a Go-only worker's way to the database.
	dsn string
	// program, if set, runs in place of the worker that is measured.
	program string
	// handlers is how many numbered copies of the Go handler it has.
	handlers int
}

// process is one of our workers.
type process struct {
	pid     int
	started time.Time
	signal  func(os.Signal) error
	done    chan struct{}
	// These are complete once done is closed.
	output  bytes.Buffer
	elapsed time.Duration
	peakMB  float64
	err     error
}

// handlerVariables configure the handlers, in Go and in PHP.
func (b *bench) handlerVariables(l limit) []string {
	return []string{"BENCH_TRACE=" + b.path("trace"), fmt.Sprintf("BENCH_LIMIT=%d/%.0f", l.runs, l.window.Seconds())}
}

func (b *bench) workerCommand(ctx context.Context, how launch) *exec.Cmd {
	cmd := exec.CommandContext(ctx, cmp.Or(how.program, b.worker), how.args...)
	// The caller's own settings could name a real site.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "QUEUETY_WORKER_") })
	cmd.Env = append(cmd.Env, b.handlerVariables(how.limit)...)
	cmd.Env = append(cmd.Env, fmt.Sprint("BENCH_HANDLERS=", how.handlers))
	if how.php {
		cmd.Env = append(cmd.Env, "QUEUETY_WORKER_PATH="+b.site.Dir)
	} else {
		cmd.Env = append(cmd.Env, "QUEUETY_WORKER_DSN="+cmp.Or(how.dsn, b.db.DSN))
	}
	if b.profiles != "" && b.section != "" {
		cmd.Env = append(cmd.Env, "BENCH_PROFILE="+filepath.Join(b.profiles, b.section))
	}
	return cmd
}

// startWorker starts a process, which the caller must wait for, stop or kill. A failure to start shows there.
func (b *bench) startWorker(ctx context.Context, how launch) *process {
	cmd := b.workerCommand(ctx, how)
	p := &process{started: time.Now(), done: make(chan struct{}), signal: func(os.Signal) error { return os.ErrProcessDone }}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	if p.err = cmd.Start(); p.err != nil {
		close(p.done)
		return p
	}
	p.pid, p.signal = cmd.Process.Pid, cmd.Process.Signal
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		p.elapsed = time.Since(p.started)
	}()
	return p
}

// runWorker runs a command to its end, and notes its peak memory.
func (b *bench) runWorker(ctx context.Context, how launch) (*process, error) {
	p := b.startWorker(ctx, how)
	// The peak that wait4 reports would count the PHP children.
	poll := time.NewTicker(25 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			p.peakMB = max(p.peakMB, procMegabytes(p.pid, "status", "VmHWM:"))
		case <-p.done:
			return p, p.wait()
		}
	}
}

func (p *process) wait() error {
	<-p.done
	if p.err != nil {
		return fmt.Errorf("the worker failed: %w\n%.4000s", p.err, &p.output)
	}
	return nil
}

// stop lets the running jobs finish, and requires a clean exit.
func (p *process) stop() error {
	_ = p.signal(syscall.SIGTERM) // if it has already ended, wait says how
	return p.wait()
}

func (p *process) kill() {
	_ = p.signal(os.Kill)
	<-p.done
}
