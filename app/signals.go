package app

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// watchSignals ends ctx at the first SIGTERM or Ctrl-C, and closes abort at the second.
func watchSignals(parent context.Context) (ctx context.Context, abort <-chan struct{}, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancel(parent)
	aborted := make(chan struct{})

	var watcher sync.WaitGroup
	watcher.Go(func() {
		_, open := <-signals
		stop()
		if _, again := <-signals; open && again {
			close(aborted)
		}
	})
	return ctx, aborted, func() {
		signal.Stop(signals)
		close(signals)
		watcher.Wait()
	}
}
