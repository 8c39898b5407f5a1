package main

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

//go:embed php/dispatch.php
var dispatchScript string

// dispatches is what php/dispatch.php prints.
type dispatches struct {
	Milliseconds []float64
	Blocked      float64
}

func (b *bench) dispatch(ctx context.Context) ([]figure, error) {
	if !b.hasPlugin {
		return nil, nil // setUp has given notice
	}
	if err := b.startWith(ctx); err != nil {
		return nil, err
	}
	idle, err := b.dispatchDuring(ctx, func() error { return pause(ctx, b.span(5*time.Second)) })
	q := &backlog{jobs: b.count(50_000), handler: goHandler}
	if err := cmp.Or(err, b.startWith(ctx, q)); err != nil {
		return nil, err
	}
	busy, err := b.dispatchDuring(ctx, func() error {
		_, err := b.runWorker(ctx, launch{args: []string{"flush", fourSlots}})
		return err
	})
	if err != nil {
		return nil, err
	}

	work := fmt.Sprintf("`Queuety::dispatch()` while we drain %s Go jobs from its queue", grouped(q.jobs))
	return []figure{
		{
			work: work + ": 99th percentile", ours: percentile99(busy.Milliseconds), unit: "ms",
			against: "with no worker", theirs: percentile99(idle.Milliseconds),
		},
		{work: work + ": calls that met a lock (on MySQL, for a second)", ours: busy.Blocked, target: none, worst: true},
	}, b.verify(ctx, q, q.jobs)
}

// dispatchDuring has the site dispatch jobs for as long as work takes.
func (b *bench) dispatchDuring(ctx context.Context, work func() error) (result dispatches, err error) {
	var stdout, stderr bytes.Buffer
	cmd := b.site.Command(ctx, strings.TrimPrefix(dispatchScript, "<?php"))
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, b.handlerVariables(limit{})...), &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return result, err
	}
	if err := cmd.Start(); err != nil {
		return result, err
	}
	if _, err = b.awaitStarts(ctx, &backlog{jobs: 1, tag: "dispatching"}, time.Now().Add(time.Minute)); err == nil {
		err = work()
	}
	if ending := cmp.Or(stdin.Close(), cmd.Wait()); ending != nil {
		return result, fmt.Errorf("dispatch from the site: %w\n%s", ending, &stderr)
	}
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(stdout.Bytes(), &result)
	return result, err
}
