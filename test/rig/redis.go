package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"
)

// Redis is a redis-server that keeps its data only in memory.
type Redis struct {
	// Port is open on 127.0.0.1.
	Port int

	process *process
}

// StartRedis starts a server and waits until it answers. It runs until Stop or, on Linux, until this process ends.
func StartRedis(ctx context.Context) (_ *Redis, err error) {
	r := new(Redis)
	for range startAttempts {
		if r.Port, err = freePort(ctx, "127.0.0.1"); err != nil {
			return nil, err
		}
		if err = r.launch(ctx); !errors.Is(err, errPortTaken) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("start Redis: %w", err)
	}
	return r, nil
}

// Stop kills the server, which loses its data. Calling it again does nothing.
func (r *Redis) Stop() {
	if r.process != nil {
		r.process.kill()
	}
}

// Restart stops the server if it still runs, and brings an empty one up on the same port.
func (r *Redis) Restart(ctx context.Context) error {
	r.Stop()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	// Some outgoing connection may have been given the port meanwhile.
	err := r.launch(ctx)
	for ; errors.Is(err, errPortTaken); err = r.launch(ctx) {
		time.Sleep(200 * time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("restart Redis: %w", err)
	}
	return nil
}

func (r *Redis) launch(ctx context.Context) (err error) {
	port := strconv.Itoa(r.Port)
	r.process, err = startProcess("redis-server", []string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", os.TempDir()})
	if err != nil {
		return err
	}
	return r.process.waitUntil(ctx, func() bool {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", port))
		return err == nil && conn.Close() == nil
	})
}
