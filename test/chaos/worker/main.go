// Command worker is the program that a chaos run tries to break. The environment configures it and its PHP handlers:
//
//	CHAOS_DIR     the folder for the handlers' records, whose form audit.ReadRuns gives
//	CHAOS_API     the URL that the calling handlers get
//	CHAOS_WORKER  the number of this process in the run
//	CHAOS_LIMIT   the limit of the limited handlers, as RUNS/SECONDS
//	CHAOS_QUOTA   the declaration of the metered handlers' quota
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

// pulse is how often a waiting handler shows that it still runs.
const pulse = 100 * time.Millisecond

var dir, number = os.Getenv("CHAOS_DIR"), os.Getenv("CHAOS_WORKER")

type payload struct {
	WaitMillis int `json:"wait_ms"`
	// Fails is "always", "first", "if refused" or empty.
	Fails string `json:"fails"`
}

func main() {
	records, err := os.OpenFile(filepath.Join(dir, "records"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		log.Fatal("CHAOS_DIR: ", err)
	}
	var runs, seconds int
	if _, err := fmt.Sscanf(os.Getenv("CHAOS_LIMIT"), "%d/%d", &runs, &seconds); err != nil {
		log.Fatal("CHAOS_LIMIT: ", err)
	}
	go func() { log.Fatal("count the goroutines: ", showGoroutines()) }()

	handle := func(ctx context.Context, job *jobs.Job, p payload) error { return act(ctx, records, job.ID, p) }
	reg := jobs.NewRegistry()
	jobs.Register(reg, "quick", handle, jobs.Backoff(time.Second))
	jobs.Register(reg, "slow", handle, jobs.Backoff(time.Second))
	jobs.Register(reg, "limited", handle, jobs.Backoff(time.Second), jobs.RateLimit(runs, time.Duration(seconds)*time.Second))
	jobs.Register(reg, "metered", handle, jobs.Backoff(time.Second), jobs.Quota(os.Getenv("CHAOS_QUOTA")))
	jobs.Register(reg, "parked", handle, jobs.Quota("full 1/1d --per=key"))
	jobs.Register(reg, "caller", handle, jobs.Quota("calls 1000/1s"))
	app.Main(reg)
}

func act(ctx context.Context, records *os.File, id int64, p payload) error {
	start := time.Now()
	record := func(outcome audit.Outcome) {
		if _, err := fmt.Fprintln(records, outcome, id, number, os.Getpid(), start.UnixMicro(), time.Now().UnixMicro()); err != nil {
			log.Fatal("record a run: ", err)
		}
	}

	record(audit.Unfinished)
	for left := time.Duration(p.WaitMillis) * time.Millisecond; left > 0; left -= pulse {
		select {
		case <-time.After(min(left, pulse)):
			record(audit.Unfinished)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	// A PHP handler is not told its attempt, so in both languages a file remembers the first failure.
	marker := filepath.Join(dir, fmt.Sprint("failed-", id))
	if p.Fails == "always" || (p.Fails == "first" && os.Remove(marker) != nil && os.WriteFile(marker, nil, 0o600) == nil) {
		record(audit.Failed)
		return errors.New("failed as planned")
	}
	if p.Fails == "if refused" {
		if err := call(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			record(audit.Failed)
			return err
		}
	}
	record(audit.Succeeded)
	return nil
}

var client = &http.Client{Transport: jobs.Transport(nil)}

func call(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, os.Getenv("CHAOS_API"), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New("the API refused")
	}
	return nil
}

// showGoroutines keeps their number in a file, since /proc does not have it.
func showGoroutines() error {
	file := filepath.Join(dir, "goroutines-"+number)
	for {
		if err := os.WriteFile(file+".new", []byte(strconv.Itoa(runtime.NumGoroutine())), 0o600); err != nil {
			return err
		}
		if err := os.Rename(file+".new", file); err != nil {
			return err
		}
		time.Sleep(time.Second)
	}
}
