// Command worker is the program that the benchmark measures. The environment configures it:
//
//	BENCH_TRACE     the file where a job with a tag notes its start
//	BENCH_LIMIT     the limit of the limited handlers, as RUNS/SECONDS; with 0/0 there are no such handlers
//	BENCH_HANDLERS  how many copies of the handler act there are, named act0, act1 and so on
//	BENCH_PROFILE   the start of the names of CPU profiles, if any are wanted
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
)

type payload struct {
	Tag        string `json:"tag"`
	WaitMillis int    `json:"wait_ms"`
}

func main() {
	trace, err := os.OpenFile(os.Getenv("BENCH_TRACE"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		log.Fatal("BENCH_TRACE: ", err)
	}
	var runs, seconds int
	if _, err := fmt.Sscanf(os.Getenv("BENCH_LIMIT"), "%d/%d", &runs, &seconds); err != nil {
		log.Fatal("BENCH_LIMIT: ", err)
	}
	if prefix := os.Getenv("BENCH_PROFILE"); prefix != "" {
		go func() { log.Fatal("BENCH_PROFILE: ", profileForever(prefix)) }()
	}

	act := func(_ context.Context, _ *jobs.Job, p payload) (err error) {
		if p.Tag != "" {
			_, err = fmt.Fprintln(trace, time.Now().UnixMicro(), p.Tag)
		}
		time.Sleep(time.Duration(p.WaitMillis) * time.Millisecond)
		return err
	}
	reg := jobs.NewRegistry()
	jobs.Register(reg, "act", act)
	jobs.Register(reg, "call", call, jobs.Backoff(time.Second))
	jobs.Register(reg, "other_call", call, jobs.Backoff(time.Second))
	copies, _ := strconv.Atoi(os.Getenv("BENCH_HANDLERS")) // none if it is not set
	for i := range copies {
		jobs.Register(reg, "act"+strconv.Itoa(i), act)
	}
	if runs > 0 {
		limit := jobs.RateLimit(runs, time.Duration(seconds)*time.Second)
		jobs.Register(reg, "limited", act, limit)
		jobs.Register(reg, "other_limited", act, limit)
	}
	app.Main(reg)
}

type request struct {
	URL        string
	Key, Units int
	WaitMillis int `json:"wait_ms"`
}

var client = &http.Client{Transport: jobs.Transport(nil)}

// call reaches the API at any moment of its run.
func call(ctx context.Context, _ *jobs.Job, r request) error {
	wait := time.Duration(r.WaitMillis) * time.Millisecond
	before := rand.N(wait + 1)
	time.Sleep(before)
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s?key=%d&units=%d", r.URL, r.Key, r.Units), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(get)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if time.Sleep(wait - before); response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// profileForever writes a file for each whole second, because app.Main exits without notice. pprof merges them.
func profileForever(prefix string) error {
	for second := 0; ; second++ {
		var profile bytes.Buffer
		if err := pprof.StartCPUProfile(&profile); err != nil {
			return err
		}
		time.Sleep(time.Second)
		pprof.StopCPUProfile()
		if err := os.WriteFile(fmt.Sprintf("%s-%d-%d.pprof", prefix, os.Getpid(), second), profile.Bytes(), 0o600); err != nil {
			return err
		}
	}
}
