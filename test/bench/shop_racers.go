package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

var (
	//go:embed php/bare-loop.php
	bareLoopScript string
	//go:embed php/plugin-worker.php
	pluginWorkerScript string
)

// racer is one way to run a shop's jobs.
type racer struct {
	name string
	// flags are those of our worker.
	flags []string
	// handlers, if set, stand in for those of the work.
	handlers []string
	// backlog and processes, if set, stand in for those of the race.
	backlog, processes int
	// start sets processes to work. The caller must call stop, which lets them end as a request does.
	start func(ctx context.Context, handlers []string, processes int) (stop func() error, err error)
	// checkRows is given the number of jobs that ran. It is nil where there is no queue.
	checkRows func(ctx context.Context, ran int) error
}

func (s *shop) ourWorker(flags ...string) racer {
	return racer{
		name: "ours", flags: flags,
		start: func(ctx context.Context, _ []string, processes int) (func() error, error) {
			return s.startWorker(ctx, launch{args: append([]string{"work", fmt.Sprint("--workers=", processes)}, flags...), php: true}).stop, nil
		},
		checkRows: func(ctx context.Context, ran int) error {
			return s.verify(ctx, &backlog{first: 1, jobs: s.nextID - 1, handler: "the shop"}, ran)
		},
	}
}

func (s *shop) pluginWorker() racer {
	return racer{
		name: "the plugin", backlog: pluginBacklog,
		start: func(ctx context.Context, _ []string, processes int) (func() error, error) {
			return s.startScripts(ctx, pluginWorkerScript, make([][]string, processes))
		},
		checkRows: func(ctx context.Context, ran int) error { return s.plugin().verify(ctx, nil, ran) },
	}
}

func (s *shop) bareLoop() racer {
	return racer{name: "the bare loop", start: func(ctx context.Context, handlers []string, processes int) (func() error, error) {
		variables := make([][]string, processes)
		for i := range variables {
			loop, err := json.Marshal(map[string]any{"number": s.nextNumber + i, "step": processes, "handlers": handlers})
			if err != nil {
				return nil, err
			}
			variables[i] = []string{"BENCH_LOOP=" + string(loop)}
		}
		return s.startScripts(ctx, bareLoopScript, variables)
	}}
}

// startScripts boots a process for each list of environment variables, and lets all begin together.
func (s *shop) startScripts(ctx context.Context, script string, variables [][]string) (func() error, error) {
	var (
		running []*exec.Cmd
		gates   []io.Closer
	)
	openGates := func() {
		for _, gate := range gates {
			_ = gate.Close() // a process that has died shows in stop
		}
	}
	defer openGates()
	stop := func() (err error) {
		openGates()
		for _, cmd := range running {
			_ = cmd.Process.Signal(syscall.SIGTERM)
		}
		for _, cmd := range running {
			if failure := cmd.Wait(); failure != nil {
				err = errors.Join(err, fmt.Errorf("PHP failed: %w\n%.4000s", failure, cmd.Stderr))
			}
		}
		return err
	}

	for _, own := range variables {
		cmd := s.site.Command(ctx, strings.TrimPrefix(script, "<?php"))
		cmd.Env, cmd.Stderr = append(append(cmd.Env, s.handlerVariables(limit{})...), own...), new(bytes.Buffer)
		gate, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return nil, errors.Join(err, stop())
		}
		running, gates = append(running, cmd), append(gates, gate)
	}
	if _, err := s.awaitStarts(ctx, &backlog{jobs: len(variables), tag: "booted"}, time.Now().Add(time.Minute)); err != nil {
		return nil, errors.Join(fmt.Errorf("boot: %w", err), stop())
	}
	return stop, nil
}
