package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/alert"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

// Alerts say whom a worker tells of trouble, and that it is ready. Either receiver may be nil.
type Alerts struct {
	AlertTo, PingTo *alert.Receiver
	AlertAfter      time.Duration
}

// isWatched reports that somebody asks for the worker's state.
func (r *run) isWatched() bool {
	return r.Server != nil || r.AlertTo != nil || r.PingTo != nil
}

func (r *run) newWatcher() *alert.Watcher {
	folder := ""
	if r.UsesPHP() {
		folder, _ = filepath.Abs(r.Path) // it is only a name
	}
	return alert.New(alert.Config{
		To: r.AlertTo, After: r.AlertAfter, Name: cmp.Or(r.URL, folder), Scope: fmt.Sprint(folder, r.URL, r.DSN, r.TablePrefix, r.Network),
		IsNetwork: r.Network, Kinds: r.Kinds(), Log: r.Log,
	})
}

func (r *run) startAlerts(ctx context.Context, helpers *sync.WaitGroup) {
	if r.PingTo != nil {
		helpers.Go(func() { r.PingTo.Ping(ctx, r.metrics.Ready, r.Log) })
	}
	if r.AlertTo != nil {
		helpers.Go(func() { r.newWatcher().Run(ctx, r.root.DB, r.metrics.ReachesDatabase, r.alertedSites) })
	}
}

func (r *run) alertedSites() (all []alert.Site) {
	if !r.Network {
		s := alert.Site{DB: r.root.DB, Store: r.root.Store, HasPHP: r.root.Pool != nil}
		// Without the plugin the site does boot, and its jobs show as waiting.
		if s.HasPHP {
			if err := r.root.Pool.BootError(); !errors.Is(err, bridge.ErrInactive) {
				s.BootError = err
			}
		}
		return []alert.Site{s}
	}
	for _, s := range r.sites.Sites() {
		all = append(all, alert.Site{Address: s.Address, DB: s.DB, Store: s.Store, BootError: s.Err, HasPHP: true, IsIdle: s.State == network.Idle})
	}
	return all
}

// alertOfStart reaches the database by wp-config.php alone, if it can, to learn whether the fleet has said so already.
func (r *run) alertOfStart(ctx context.Context, cause error) {
	if r.AlertTo == nil || ctx.Err() != nil {
		return
	}
	s, kind := r.root, alert.Boot
	if s.DB == nil && s.UsesPHP() && !s.HasWordPress {
		s = NewSite(r.Options)
		defer s.Close()
		_ = s.openBySettings(ctx) // the cause is known
	}
	if s.DB == nil && (s.HasWordPress || !s.UsesPHP()) {
		kind = alert.Database
	}
	r.newWatcher().FailedToStart(ctx, s.DB, kind, cause)
}
