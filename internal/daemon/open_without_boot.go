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
	if !alwaysTry && !named && len(lookalikes) == 0 && !s.Info.MayRenameTables() && schema.Check(ctx, s.DB) == nil {
		return nil
	}

	switch err = s.Boot(ctx, OneProcess()); {
	case err == nil:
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

// OpenNetwork loads no plugin, so that no site's trouble keeps the others from being served.
func (s *Site) OpenNetwork(ctx context.Context, queues []string) (*network.Tables, error) {
	s.opensNetwork = true
	if err := s.openBySettings(ctx); err != nil {
		return nil, err
	}
	if s.Info.Network == nil {
		return nil, errors.New("the site is not a multisite network; leave out --network")
	}
	return network.NewTables(s.DB, *s.Info.Network, queues), nil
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
