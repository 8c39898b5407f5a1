package bridge

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	// infoMaxAge is when a site that has had no PHP job is booted all the same, for what Go jobs and monitoring need to know of it.
	infoMaxAge = time.Minute
	// bootRetry takes its place while the site does not boot.
	bootRetry = 5 * time.Second
)

// ErrInactive is the BootError of a site that boots, but without the plugin.
var ErrInactive = advice.With(errors.New("the Queuety plugin is installed but not active on this site"), "run `wp plugin activate queuety`")

// Site is one site's use of a pool, and implements attempt.Site.
type Site struct {
	*Pool
	opts     Options
	ownsPool bool
	// ctx ends with Close, and with it the boots under way.
	ctx     context.Context
	cancel  context.CancelFunc
	helpers sync.WaitGroup

	info atomic.Pointer[site.Info]
	// lastBoot is that of the last process for jobs.
	lastBoot atomic.Pointer[bootResult]
	// usualFailure is how the shutdown work has lately failed with no job run.
	usualFailure atomic.Pointer[attempt.Failure]
	// handBacks counts how often each job has been handed back because of a deploy. The pool's lock guards it.
	handBacks map[int64]int
}

type bootResult struct {
	at  time.Time
	err error
}

// Start is Open on a pool of the site's own.
func Start(ctx context.Context, opts Options) (*Site, error) {
	pool := NewPool(opts)
	s, err := pool.Open(ctx, opts)
	if err != nil {
		pool.Close()
		return nil, err
	}
	s.ownsPool = true
	return s, nil
}

// Open boots a site, and explains what to change if it cannot. The site must be closed.
func (p *Pool) Open(ctx context.Context, opts Options) (*Site, error) {
	s := &Site{Pool: p, opts: opts}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	err := s.probe(ctx)
	if err == nil && s.Info().PluginInactive && !opts.MayBeInactive {
		err = ErrInactive
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.helpers.Go(s.refresh)
	return s, nil
}

// ReadSettings runs wp-config.php, and as much of WordPress as picks a network's site. It loads no plugin, so it
// gives only the database, the tables, the constants and the must-use folder.
func ReadSettings(ctx context.Context, opts Options) (site.Info, error) {
	opts.SettingsOnly = true
	s, err := Start(ctx, opts)
	if err != nil {
		return site.Info{}, err
	}
	s.Close()
	return *s.Info(), nil
}

// Close implements attempt.Site. It returns when the site's processes have ended.
func (s *Site) Close() {
	s.change(s.cancel)
	timing.Until(context.Background(), time.Millisecond, s.hasNoProcess)
	if s.helpers.Wait(); s.ownsPool {
		s.Pool.Close()
	}
}

func (s *Site) hasNoProcess() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count(func(proc *process) bool { return proc.site == s }) == 0
}

// Info implements attempt.Site.
func (s *Site) Info() *site.Info {
	return s.info.Load()
}

// BootError implements attempt.Site.
func (s *Site) BootError() error {
	if err := s.lastBoot.Load().err; err != nil || !s.Info().PluginInactive {
		return err
	}
	return ErrInactive
}

// Vitals returns the state for monitoring.
func (s *Site) Vitals() Vitals {
	vitals := s.Pool.Vitals()
	vitals.CannotBoot = s.BootError() != nil
	return vitals
}

// probe boots the site for no job's sake.
func (s *Site) probe(ctx context.Context) error {
	proc, err := s.next(ctx, s.purpose("", borrowed, attempt.Backlog{Since: time.Now()}))
	if err == nil {
		s.release(proc)
	}
	return err
}

func (s *Site) refresh() {
	for timing.Sleep(s.ctx, time.Second) {
		s.mu.Lock()
		reloadedAt := s.reloadedAt
		s.mu.Unlock()
		last := s.lastBoot.Load()
		age := time.Since(last.at)
		if !s.InMaintenance() && (age > infoMaxAge || (age > bootRetry && s.BootError() != nil) || last.at.Before(reloadedAt)) {
			if err := s.probe(s.ctx); err != nil && last.err == nil && s.ctx.Err() == nil {
				s.opts.Log.Error("cannot start a PHP process", "error", err)
			}
		}
	}
}

// noteBoot keeps what a boot for jobs has shown, unless a newer one has been quicker.
func (s *Site) noteBoot(proc *process, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.lastBoot.Load()
	if last != nil && last.at.After(proc.began) {
		return
	}
	if err == nil {
		s.info.Store(proc.info)
		if refusal := s.launcher.refusal.Load(); refusal != nil && s.logged.Allows("no fork", timing.Forever) {
			s.opts.Log.Info("each PHP process compiles the site by itself, instead of being forked", "because", *refusal)
		}
	}
	if s.lastBoot.Store(&bootResult{proc.began, err}); err == nil && last != nil && last.err != nil {
		s.opts.Log.Info("the site boots again")
	}
}
