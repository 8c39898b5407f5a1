package bridge

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/watch"
)

const (
	// shortestParentLife bounds how often the whole site is compiled again for the sake of speed alone.
	shortestParentLife = 10 * time.Second
	// mostUncached files may be compiled in every boot, at about a millisecond each, before a new parent is worth its second.
	mostUncached = 10
	// lookMaxAge spares a backlog's boots a look at all files each, which would add a tenth to their cost.
	lookMaxAge = time.Second
)

// launcher makes the pool's processes: by forking where PHP can, and else by starting each.
type launcher struct {
	opts    Options
	code    *watch.Code
	parents sync.WaitGroup
	// refusal is why PHP cannot fork. It is logged only when a boot has shown that this PHP is of use at all.
	refusal atomic.Pointer[string]

	mu      sync.Mutex
	current *forkServer
	// isWorn reports that its OPcache is full or has been reset, which takes effect only in a new parent.
	isWorn bool
}

// launch makes a process that waits to be told which site to boot, and that will see each file as it was at that time, or later.
func (l *launcher) launch(ctx context.Context, proc *process, since time.Time) error {
	if old := time.Now().Add(-lookMaxAge); since.Before(old) {
		since = old
	}
	for range 3 {
		look := l.code.Look(since)
		proc.lookedAt = look.At
		parent, err := l.parent(ctx, look)
		if err != nil {
			return err
		} else if parent == nil {
			return proc.start(false)
		}
		if err = parent.fork(ctx, proc); !errors.Is(err, errRetired) {
			return err
		}
		l.replace(parent)
	}
	return errors.New("PHP's parent process keeps dying; try --no-fork")
}

// parent returns nil if processes are not to be forked.
func (l *launcher) parent(ctx context.Context, look watch.Look) (*forkServer, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.opts.Fork || !canFork || l.refusal.Load() != nil {
		return nil, nil
	}
	if s := l.current; s != nil {
		// Its OPcache takes its own start for now, and so never keeps a file that was written since.
		isSlow := l.isWorn || (look.Uncached > mostUncached && time.Since(look.Modified) > 2*watch.Settle)
		if age := time.Since(s.began); (look.Stale != "" && look.At.After(s.began)) || age > l.opts.MaxAge || (isSlow && age > shortestParentLife) {
			l.retire()
		}
	}
	if l.current == nil {
		s, refusal, err := startForkServer(ctx, l.opts, l.code)
		if refusal != "" {
			l.refusal.Store(&refusal)
		}
		if s == nil {
			return nil, err
		}
		l.code.Reset()
		l.current, l.isWorn = s, false
		l.parents.Go(s.listen)
	}
	return l.current, nil
}

// replace has the next process come from a new parent, if the current one is that or it is nil.
func (l *launcher) replace(parent *forkServer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if parent == nil || parent == l.current {
		l.retire()
	}
}

func (l *launcher) wearOut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isWorn = true
}

func (l *launcher) retire() {
	if l.current != nil {
		l.current.retire()
		l.current = nil
	}
}

// close waits for the parents, which end when their children have.
func (l *launcher) close() {
	l.replace(nil)
	l.parents.Wait()
}
