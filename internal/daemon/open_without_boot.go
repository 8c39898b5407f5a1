package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// OpenWithoutBoot goes by what wp-config.php defines, so that it is quick and no broken plugin stops it.
// But a plugin may rename the tables, so where there is any sign of that, it tries to boot the site after all.
func (s *Site) OpenWithoutBoot(ctx context.Context) error {
	return s.openLeniently(ctx, false)
}

// OpenBootedIfAble goes by wp-config.php only if the site does not boot.
func (s *Site) OpenBootedIfAble(ctx context.Context) error {
	return s.openLeniently(ctx, true)
}

func (s *Site) openLeniently(ctx context.Context, alwaysTry bool) error {
	if !s.UsesPHP() || s.openBySettings(ctx) != nil {
		// A full boot may define what was missing, or else explains more.
		return s.Open(ctx)
	}
	lookalikes, err := schema.Lookalikes(ctx, s.DB)
	if err != nil {
		return err
	}
	named := len(s.TableNames) > 0 || cmp.Or(s.TablePrefix, s.Info.TablePrefix) != s.Info.TablePrefix
	if !alwaysTry && !named && len(lookalikes) == 0 && !s.Info.MayRenameTables() && s.hasKnownTables(ctx) {
		return nil
	}

	switch err = s.Boot(ctx, evenIfInactive()); {
	case err == nil:
		if s.Info.PluginInactive { // so it can describe no handler
			s.Pool.Close()
			s.Pool = nil
		}
		_ = s.DB.Close()
		s.DB = nil
		return s.OpenDatabase(ctx)
	case len(lookalikes) > 0 && !named:
		return fmt.Errorf("a plugin may have renamed the tables (%.400s), and the site cannot be asked; "+
			"give those in use as --table-names, or jobs=%s if none is: %w", strings.Join(lookalikes, ","), s.Info.Tables["jobs"], err)
	}
	s.Log.Warn("going by wp-config.php and the database alone, since the site does not boot", "error", err)
	return nil
}

// hasKnownTables reports the plugin's, or else that the site has been worked without them.
func (s *Site) hasKnownTables(ctx context.Context) bool {
	if !schema.LacksQueuety(ctx, s.DB) {
		return schema.Check(ctx, s.DB) == nil
	}
	format, _ := schema.ReadFormat(ctx, s.DB, s.DB.Pool(), schema.OfHooks) // the command reports any trouble
	return format > 0
}

func evenIfInactive() bridge.Options {
	php := OneProcess()
	php.MayBeInactive = true
	return php
}

// OpenNetwork loads no plugin, so that no site's trouble keeps the others from being served.
func (s *Site) OpenNetwork(ctx context.Context) error {
	s.opensNetwork = true
	err := s.openBySettings(ctx)
	if err == nil && s.Info.Network == nil {
		return errors.New("the site is not a multisite network; leave out --network")
	}
	return err
}

// NetworkTables is for a site of a network. It takes the queues that a worker reports as its own.
func (s *Site) NetworkTables(queues ...string) *network.Tables {
	return network.NewTables(s.DB, *s.Info.Network, queues)
}

// EachSite opens each site of the network in turn, and visits it once it is sure to be that one.
func (s *Site) EachSite(ctx context.Context, open func(*Site, context.Context) error, visit func(address string, one *Site) error, failed func(address string, err error)) error {
	sites, err := s.NetworkTables().Sites(ctx)
	if err != nil {
		return err
	}
	for _, which := range sites {
		one := NewSite(s.ForSite(which))
		err := open(one, ctx)
		if err = cmp.Or(err, one.CheckIs(which)); err == nil {
			err = visit(which.Address, one)
		}
		if one.Close(); err != nil {
			failed(which.Address, err)
		}
	}
	return nil
}

func (s *Site) openBySettings(ctx context.Context) error {
	php, err := s.locate(OneProcess())
	if err != nil {
		return err
	}
	if s.Info, err = bridge.ReadSettings(ctx, php); err != nil {
		return err
	}
	s.HasWordPress = true
	return s.OpenDatabase(ctx)
}
