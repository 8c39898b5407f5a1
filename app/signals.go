package app

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// signals turns the process's signals into the steps of a shutdown, and into reloads.
type signals struct {
	// ctx ends at the first SIGTERM or Ctrl-C. abort is closed at the second, or when the time to drain is up.
	ctx   context.Context
	abort chan struct{}

	stops, hangUps chan os.Signal
	watchers       sync.WaitGroup
}

func watchSignals(parent context.Context, drainTime time.Duration) *signals {
	ctx, stop := context.WithCancel(parent)
	s := &signals{ctx: ctx, abort: make(chan struct{}), stops: make(chan os.Signal, 2), hangUps: make(chan os.Signal, 1)}
	signal.Notify(s.stops, os.Interrupt, syscall.SIGTERM)
	signal.Notify(s.hangUps, syscall.SIGHUP)
	// A log reader that has gone away must not kill the worker in the middle of its jobs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	s.watchers.Go(func() {
		<-s.stops
		stop()
		select {
		case <-s.stops:
		case <-time.After(drainTime):
		}
		close(s.abort)
	})
	return s
}

func (s *signals) onHangUp(do func()) {
	s.watchers.Go(func() {
		for range s.hangUps {
			do()
		}
	})
}

func (s *signals) release() {
	for _, watched := range []chan os.Signal{s.stops, s.hangUps} {
		signal.Stop(watched)
		close(watched)
	}
	s.watchers.Wait()
}
