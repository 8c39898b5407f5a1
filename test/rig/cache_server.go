package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"
)

// Redis is a redis-server that keeps its data only in memory.
type Redis struct{ CacheServer }

// Memcached is a memcached server.
type Memcached struct{ CacheServer }

// CacheServer is the server of an object cache. It runs until Stop or, on Linux, until this process ends.
type CacheServer struct {
	// Port is open on 127.0.0.1.
	Port int

	command []string // the port is its last argument
	process *process
}

// StartRedis starts a server and waits until it answers.
func StartRedis(ctx context.Context) (*Redis, error) {
	r := new(Redis)
	return r, r.start(ctx, "redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", os.TempDir(), "--port")
}

// RequirePassword restarts the server, which from then on asks for the password.
func (r *Redis) RequirePassword(ctx context.Context, password string) error {
	r.command = slices.Insert(r.command, 1, "--requirepass", password)
	return r.Restart(ctx)
}

// StartMemcached starts a server and waits until it answers.
func StartMemcached(ctx context.Context) (*Memcached, error) {
	m := new(Memcached)
	// Only root needs to name a user, and others' is ignored. A change of user would undo the parent-death signal.
	return m, m.start(ctx, "memcached", "--listen=127.0.0.1", "--user=root", "--threads=1", "--port")
}

func (s *CacheServer) start(ctx context.Context, command ...string) (err error) {
	s.command = command
	for range startAttempts {
		if s.Port, err = freePort(ctx, "127.0.0.1"); err != nil {
			return err
		}
		if err = s.launch(ctx); !errors.Is(err, errPortTaken) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", command[0], err)
	}
	return nil
}

// Stop kills the server, which loses its data. Calling it again does nothing.
func (s *CacheServer) Stop() {
	if s.process != nil {
		s.process.kill()
	}
}

// Restart stops the server if it still runs, and brings an empty one up on the same port.
func (s *CacheServer) Restart(ctx context.Context) error {
	s.Stop()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	// Some outgoing connection may have been given the port meanwhile.
	err := s.launch(ctx)
	for ; errors.Is(err, errPortTaken); err = s.launch(ctx) {
		time.Sleep(200 * time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("restart %s: %w", s.command[0], err)
	}
	return nil
}

func (s *CacheServer) launch(ctx context.Context) (err error) {
	port := strconv.Itoa(s.Port)
	s.process, err = startProcess(s.command[0], slices.Concat(s.command[1:], []string{port}))
	if err != nil {
		return err
	}
	return s.process.waitUntil(ctx, func() bool {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", port))
		return err == nil && conn.Close() == nil
	})
}
