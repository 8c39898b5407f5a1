package main

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// pluginSample is how long the plugin's worker is watched where it would take minutes to finish.
const pluginSample = 5 * time.Second

// startPlugin runs the plugin's workers until stop, which may be called twice.
// As under a supervisor, one that exits is replaced: they do so after 1,000 jobs, and on a deadlock.
func (b *bench) startPlugin(ctx context.Context, processes int, l limit) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var supervisors sync.WaitGroup
	for range processes {
		supervisors.Go(func() {
			for ctx.Err() == nil {
				cmd := b.site.Command(ctx, `Bench\mark('booted'); Queuety\Queuety::run_worker();`)
				cmd.Env = append(cmd.Env, b.handlerVariables(l)...)
				_ = cmd.Run() // a worker that never works shows as a lack of progress
			}
		})
	}
	return func() {
		cancel()
		supervisors.Wait()
	}
}

// startBootedPlugin is startPlugin, with the start-up over.
func (b *bench) startBootedPlugin(ctx context.Context, processes int, l limit) (stop func(), err error) {
	stop = b.startPlugin(ctx, processes, l)
	if _, err := b.awaitStarts(ctx, &backlog{jobs: processes, tag: "booted"}, time.Now().Add(time.Minute)); err != nil {
		stop()
		return nil, fmt.Errorf("boot the plugin's workers: %w", err)
	}
	return stop, nil
}

// samplePlugin returns the jobs a second of the plugin's workers at a backlog.
func (b *bench) samplePlugin(ctx context.Context, q backlog, processes int, l limit) (float64, error) {
	if err := b.startWith(ctx, &q); err != nil {
		return 0, err
	}
	stop, err := b.startBootedPlugin(ctx, processes, l)
	if err != nil {
		return 0, err
	}
	defer stop()

	before, err := b.countCompleted(ctx)
	if err != nil {
		return 0, err
	}
	started, completed := time.Now(), 0
	err = poll(ctx, 100*time.Millisecond, started.Add(time.Minute), func() (bool, error) {
		completed, err = b.countCompleted(ctx)
		return completed == q.jobs || (completed > before && time.Since(started) >= b.span(pluginSample)), err
	})
	if err != nil {
		return 0, fmt.Errorf("sample the plugin's worker: %w", err)
	}
	return float64(completed-before) / time.Since(started).Seconds(), nil
}

// againstBestPlugin compares a rate with the better of 1 and 4 of the plugin's workers, if the plugin is there.
func (b *bench) againstBestPlugin(f *figure, rate func(processes int) (float64, error)) error {
	if !b.hasPlugin {
		return nil
	}
	f.against = "the plugin, best of 1 and 4 workers"
	for _, processes := range []int{1, 4} {
		measured, err := rate(processes)
		if err != nil {
			return err
		}
		f.theirs = max(f.theirs, measured)
	}
	return nil
}
