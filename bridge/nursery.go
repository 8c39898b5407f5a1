package bridge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

// nursery makes the pool's processes: by forking one that has booted where that is safe, and else by booting each.
type nursery struct {
	opts      options.Bridge
	templates sync.WaitGroup

	mu      sync.Mutex
	current *template
	// generation is that of the code which current, or the finding that it cannot be forked, is about.
	generation int
	mustSpawn  bool
	refusal    string
}

// produce returns a process that is ready for jobs, with code no older than the given generation.
func (n *nursery) produce(ctx context.Context, generation int) (*process, booted, error) {
	for range 3 {
		t, proc, result, err := n.template(ctx, generation)
		if proc != nil || err != nil {
			return proc, result, err
		}
		if t == nil {
			return boot(ctx, n.opts)
		}
		if proc, err = t.fork(ctx); !errors.Is(err, errRetired) {
			return proc, t.booted, err
		}
	}
	return nil, booted{}, errors.New("the PHP process that the others are forked from keeps dying; try --no-fork")
}

// template returns the template to fork, or none if processes are to be booted. If it has booted a process
// only to find that it cannot be forked, it returns that.
func (n *nursery) template(ctx context.Context, generation int) (*template, *process, booted, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if generation > n.generation {
		n.generation, n.mustSpawn = generation, false
		n.retire()
	}
	// A child lives no longer than its template's code may, so an old template would make only short-lived ones.
	if t := n.current; t != nil && (t.process.hasExited() || time.Since(t.booted.at) > n.opts.MaxAge/2) {
		n.retire()
	}
	if n.current != nil || n.mustSpawn || !n.opts.Fork || !canFork {
		return n.current, nil, booted{}, nil
	}

	proc, result, err := boot(ctx, n.opts)
	if err != nil {
		return nil, nil, result, err
	}
	t, refusal, err := promote(ctx, proc, result)
	if err != nil {
		proc.stop()
		return nil, nil, result, err
	}
	if n.mustSpawn = t == nil; n.mustSpawn {
		if refusal != n.refusal {
			n.opts.Log.Info("each PHP process boots the site by itself, instead of being forked", "because", refusal)
		}
		n.refusal = refusal
		return nil, proc, result, nil
	}
	n.current = t
	n.templates.Go(t.listen)
	return t, nil, result, nil
}

func (n *nursery) retire() {
	if n.current != nil {
		n.current.retire()
		n.current = nil
	}
}

// close waits for the templates, which end when their children have.
func (n *nursery) close() {
	n.mu.Lock()
	n.retire()
	n.mu.Unlock()
	n.templates.Wait()
}
