package app

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/output"
)

// abortLimit is how long the process outlives a second signal. Handing its jobs back can take five seconds.
const abortLimit = 7 * time.Second

// signals turns the process's signals into the steps of a shutdown, and into reloads.
type signals struct {
	// ctx ends at the first SIGTERM or Ctrl-C. abort is closed at the second, or when the time to drain is up.
	// So is cut, but by that time only if the operator has given it.
	ctx        context.Context
	abort, cut chan struct{}

	stops, hangUps chan os.Signal
	watchers       sync.WaitGroup
}

func watchSignals(parent context.Context, drainTime time.Duration, isGiven bool) *signals {
	ctx, stop := context.WithCancel(parent)
	s := &signals{ctx: ctx, abort: make(chan struct{}), stops: make(chan os.Signal, 2), hangUps: make(chan os.Signal, 1)}
	if s.cut = s.abort; !isGiven {
		s.cut = make(chan struct{})
	}
	signal.Notify(s.stops, os.Interrupt, syscall.SIGTERM)
	signal.Notify(s.hangUps, syscall.SIGHUP)
	// A log reader that has gone away must not kill the worker in the middle of its jobs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	s.watchers.Go(func() {
		<-s.stops
		stop()
		abort := sync.OnceFunc(func() { close(s.abort) })
		defer time.AfterFunc(drainTime, abort).Stop()
		if _, signalled := <-s.stops; signalled {
			exitAfter(abortLimit)
		}
		if abort(); !isGiven {
			close(s.cut)
		}
	})
	return s
}

// exitAfter ends the process whatever is stuck. Its PHP processes die with it, and its jobs are recovered as after a crash.
func exitAfter(limit time.Duration) {
	time.AfterFunc(limit, func() {
		time.AfterFunc(2*output.WritePatience, func() { os.Exit(1) })
		printError("the worker did not stop within " + limit.String() + " of the second signal; jobs that it still held will be recovered")
	})
}

func (s *signals) release() {
	for _, watched := range []chan os.Signal{s.stops, s.hangUps} {
		signal.Stop(watched)
		close(watched)
	}
	s.watchers.Wait()
}
