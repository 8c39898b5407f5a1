// Package act is a Go handler that does what its payload says. testdata/php/plain.php has its twin in PHP.
package act

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/queuety-worker/queuety-worker/jobs"
)

// Script is the payload. Its steps happen in the order of its fields.
type Script struct {
	Tag string `json:"tag"`
	// Until waits for the test to release that name.
	Until   string `json:"until"`
	SleepMS int    `json:"sleep_ms"`
	// Fail is the message to fail with.
	Fail string `json:"fail"`
}

// Register adds the handlers that most tests share.
func Register(reg *jobs.Registry) {
	jobs.Register(reg, "go", Handler)
	jobs.Register(reg, "go_limited", Handler, jobs.RateLimit(2, time.Hour))
}

// Handler marks the trace and follows the script.
func Handler(ctx context.Context, job *jobs.Job, script Script) error {
	if err := Mark(script.Tag, job.ID); err != nil {
		return err
	}
	for script.Until != "" {
		if _, err := os.Stat(filepath.Join(os.Getenv("TEST_DIR"), script.Until)); err == nil {
			break
		}
		if err := sleep(ctx, 25*time.Millisecond); err != nil {
			return err
		}
	}
	if err := sleep(ctx, time.Duration(script.SleepMS)*time.Millisecond); err != nil {
		return err
	}
	if script.Fail != "" {
		return errors.New(script.Fail)
	}
	return nil
}

// Mark appends a line to the trace.
func Mark(tag string, data any) error {
	line, err := json.Marshal(map[string]any{"tag": tag, "at": float64(time.Now().UnixMicro()) / 1e6, "pid": os.Getpid(), "data": data})
	if err != nil {
		return err
	}
	trace, err := os.OpenFile(filepath.Join(os.Getenv("TEST_DIR"), "trace"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = trace.Write(append(line, '\n'))
	return errors.Join(err, trace.Close())
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
