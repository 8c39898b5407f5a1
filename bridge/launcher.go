package bridge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

// launcher makes the pool's processes: by forking one that has booted where that is safe, and else by booting each.
type launcher struct {
	opts    options.Bridge
	servers sync.WaitGroup

	mu      sync.Mutex
	current *forkServer
	// succeeded is the last server for which a successor was booted.
	succeeded *forkServer
	// generation is that of the code which current, or the finding that it cannot be forked, is about.
	generation int
	mustSpawn  bool
	refusal    string
}

// launch returns a process that is ready for jobs, with code no older than the given generation.
func (l *launcher) launch(ctx context.Context, generation int) (*process, booted, error) {
	for range 3 {
		s, proc, result, err := l.server(ctx, generation)
		if proc != nil || err != nil {
			return proc, result, err
		}
		if s == nil {
			spawned := l.opts
			spawned.Fork = false
			return bootAtRest(ctx, spawned)
		}
		if proc, err = s.fork(ctx); !errors.Is(err, errRetired) {
			return proc, s.booted, err
		}
	}
	return nil, booted{}, errors.New("PHP's fork server keeps dying; try --no-fork")
}

// server returns the fork server, or none if processes are to be booted. If it has booted a process
// only to find that it cannot be forked, it returns that.
func (l *launcher) server(ctx context.Context, generation int) (*forkServer, *process, booted, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if generation > l.generation {
		l.generation, l.mustSpawn = generation, false
		l.retire()
	}
	// A fork lives no longer than its server's code may, and no job should have to wait for the next boot.
	if s := l.current; s != nil && (s.process.hasExited() || time.Since(s.booted.at) > l.opts.MaxAge*3/4) {
		l.retire()
	} else if s != nil && s != l.succeeded && time.Since(s.booted.at) > l.opts.MaxAge/2 {
		l.succeeded = s
		l.servers.Go(func() { l.succeed(ctx, s) })
	}
	if l.current != nil || l.mustSpawn || !l.opts.Fork || !canFork {
		return l.current, nil, booted{}, nil
	}

	proc, result, err := bootAtRest(ctx, l.opts)
	if err != nil {
		return nil, nil, result, err
	}
	s, refusal, err := promote(ctx, proc, result)
	if err != nil {
		proc.stop()
		return nil, nil, result, err
	}
	if l.mustSpawn = s == nil; l.mustSpawn {
		if refusal != l.refusal {
			l.opts.Log.Info("each PHP process boots the site by itself, instead of being forked", "because", refusal)
		}
		l.refusal = refusal
		return nil, proc, result, nil
	}
	l.current = s
	l.servers.Go(s.listen)
	return s, nil, result, nil
}

// succeed boots a server beside the old one. If that fails, the boot that follows the old one's end says why.
func (l *launcher) succeed(ctx context.Context, old *forkServer) {
	s := l.bootServer(ctx)
	if s == nil {
		return
	}
	l.mu.Lock()
	if l.current == old {
		l.retire()
		l.current = s
	} else {
		s.retire()
	}
	l.mu.Unlock()
	s.listen()
}

// bootServer returns nil if it fails.
func (l *launcher) bootServer(ctx context.Context) *forkServer {
	proc, result, err := bootAtRest(ctx, l.opts)
	if err != nil {
		return nil
	}
	s, _, _ := promote(ctx, proc, result)
	if s == nil {
		proc.stop()
	}
	return s
}

func (l *launcher) retire() {
	if l.current != nil {
		l.current.retire()
		l.current = nil
	}
}

// close waits for the fork servers, which end when their children have.
func (l *launcher) close() {
	l.mu.Lock()
	l.retire()
	l.mu.Unlock()
	l.servers.Wait()
}
