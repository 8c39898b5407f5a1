package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/watch"
)

// Reload replaces every process, each as soon as it has no job.
func (p *Pool) Reload() {
	p.opts.Watcher.Look() // so that no boot is begun only to be replaced when a deploy has ended
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reload()
}

func (p *Pool) reload() {
	p.generation++
	p.failedAt = time.Time{}
	p.cull()
}

// Renew implements attempt.Site. It is a reload for which no job waits, since the fork server is booted first.
func (p *Pool) Renew(ctx context.Context, handler string) {
	generation := p.Generation()
	p.opts.Watcher.Look()
	if p.opts.Watcher.AwaitRest(ctx) != nil || p.Generation() != generation {
		return
	}
	p.opts.Log.Info("reloading PHP", "unknown_handler", handler)
	l := p.launcher
	l.mu.Lock()
	forks := l.current != nil
	l.mu.Unlock()
	var s *forkServer
	if forks {
		s = l.bootServer(ctx)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	isNeeded := p.generation == generation && ctx.Err() == nil
	if isNeeded {
		p.reload()
	}
	if s == nil {
		return
	}
	if isNeeded {
		l.retire()
		l.current, l.generation = s, p.generation
	} else {
		s.retire()
	}
	l.servers.Go(s.listen)
}

// Generation implements attempt.Site.
func (p *Pool) Generation() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.generation
}

// InMaintenance implements attempt.Site. When the maintenance is over, it reloads the code that has been updated.
func (p *Pool) InMaintenance() bool {
	now := site.InMaintenance(p.opts.Path)
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.inMaintenance
	p.inMaintenance = now
	if now && !before {
		p.opts.Log.Info("the site is in maintenance; no job is claimed until that ends")
	} else if before && !now {
		p.opts.Log.Info("the maintenance is over; reloading PHP")
		p.reload()
	}
	return now || p.opts.Watcher.Changing()
}

// watchCode reloads after each deploy. It is apart from tend, which a slow file server must not hold up.
func (p *Pool) watchCode() {
	p.everyLook(func() {
		p.opts.Watcher.Tick(time.Now(), func(changed []string) {
			what := changed[0]
			if len(changed) > 1 {
				what += fmt.Sprintf(" and %d more", len(changed)-1)
			}
			p.opts.Log.Info("reloading PHP", "changed", what)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.reload()
		})
		p.cullNow() // which starts the boot that had to wait
	})
}

// WatchOptions also reloads when the site's plugins, theme or language change. It is of no use outside this module.
func (p *Pool) WatchOptions(read func(context.Context, site.OptionsTables) (map[string]string, error)) {
	p.helpers.Go(func() {
		p.everyLook(func() {
			// Claims report a database that is away, and the one of --dsn need not have the options at all.
			if options, err := read(p.ctx, p.opts.Watcher.OptionsTables()); err == nil {
				p.opts.Watcher.Options(options, time.Now())
			} else if p.ctx.Err() == nil {
				p.opts.Log.Debug("cannot look for a change of plugins, theme or language", "error", err)
			}
		})
	})
}

func (p *Pool) everyLook(do func()) {
	ticker := time.NewTicker(watch.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-p.ctx.Done():
			return
		}
	}
}
