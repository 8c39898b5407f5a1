package rig

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// process is a long-running child that does not outlive us.
type process struct {
	exited chan struct{}
	cancel context.CancelFunc
	output bytes.Buffer
}

func startProcess(binary string, args []string) (*process, error) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{exited: make(chan struct{}), cancel: cancel}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	dieWithParent(cmd)

	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The parent-death signal fires when the starting thread ends, so hold on to that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()

		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the output says more than the status
		}
	}()
	if err := <-started; err != nil {
		p.kill()
		return nil, fmt.Errorf("run %s: %w", binary, err)
	}
	return p, nil
}

// waitUntil waits for a starting server to answer.
func (p *process) waitUntil(ctx context.Context, answers func() bool) error {
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for !answers() {
		select {
		case <-poll.C:
		case <-ctx.Done():
			return fmt.Errorf("wait for the server: %w\n%s", ctx.Err(), p.kill())
		case <-p.exited:
			output := p.kill()
			if strings.Contains(output, "Address already in use") {
				return errPortTaken
			}
			return fmt.Errorf("the server exited:\n%s", output)
		}
	}
	return nil
}

// kill ends the process if it still runs, waits for it, and returns all that it printed.
func (p *process) kill() string {
	p.cancel()
	<-p.exited
	return p.output.String()
}
