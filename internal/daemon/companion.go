package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// companionInterval is how soon a companion is back after a deploy has dropped it.
const companionInterval = 5 * time.Second

// InstallCompanion is the operator's wish, which no setting of the site overrules.
func (s *Site) InstallCompanion(ctx context.Context) error {
	if err := bridge.InstallCompanion(s.Info); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run this as a user who may", err)
	} else if err != nil {
		return err
	}
	return schema.DeclineCompanion(ctx, s.DB, s.Info, false)
}

// RemoveCompanion also keeps all workers from installing it again. It reports whether there was one.
func (s *Site) RemoveCompanion(ctx context.Context) (bool, error) {
	if err := schema.DeclineCompanion(ctx, s.DB, s.Info, true); err != nil {
		return false, err
	}
	return bridge.RemoveCompanion(s.Info)
}

// CompanionObstacle says why a worker would not write the companion of a booted site that lacks the current one, or is empty.
func (s *Site) CompanionObstacle(ctx context.Context, info site.Info) (string, error) {
	// The file comes first, since a removal stores the choice before it deletes.
	switch bridge.FindCompanion(info) {
	case bridge.ForeignFile:
		return "a file or a link that is not ours has its name", nil
	case bridge.NoCompanion:
		if declined, err := schema.IsCompanionDeclined(ctx, s.DB, info); err != nil || declined {
			return "`companion remove` or `uninstall` has removed it", err
		}
	default:
	}
	if info.ForbidsFileMods {
		return "the site sets DISALLOW_FILE_MODS", nil
	} else if !isWritable(info.MustUseDir) {
		return info.MustUseDir + " is not writable", nil
	}
	return "", nil
}

// isWritable also takes a folder that has yet to be made. It holds root to a mode that lets nobody write.
func isWritable(folder string) bool {
	found, err := os.Stat(folder)
	if errors.Is(err, fs.ErrNotExist) {
		folder = filepath.Dir(folder)
		found, err = os.Stat(folder)
	}
	return err == nil && found.Mode()&0o222 != 0 && unix.Access(folder, unix.W_OK) == nil
}

// companionKeeper keeps the one companion that a site, or all sites of a network, load.
type companionKeeper struct {
	mu sync.Mutex
	// php is that of the last site whose jobs were opened, which tells where the folder now is.
	php    *bridge.Site
	warned timing.Throttle
}

// keepCompanion takes a site that has just booted, or nil for the last one.
func (r *run) keepCompanion(ctx context.Context, booted *bridge.Site) {
	k := &r.companion
	k.mu.Lock()
	defer k.mu.Unlock()
	if booted != nil && (k.php == nil || booted.Info().PluginVersion != "") {
		k.php = booted
	}
	if k.php == nil || k.php.InMaintenance() {
		return
	}
	info := *k.php.Info()
	found := bridge.FindCompanion(info)
	if info.PluginVersion == "" || found == bridge.CurrentCompanion {
		return
	}
	obstacle, err := r.root.CompanionObstacle(ctx, info)
	if err == nil && obstacle == "" {
		err = k.php.InstallCompanion(info)
	}
	if err != nil {
		obstacle = err.Error()
	}
	switch path := bridge.CompanionPath(info); {
	case obstacle == "" && found == bridge.NoCompanion:
		r.Log.Info("installed the companion, so that limits given at dispatch hold; `companion remove` undoes that", "file", path)
	case obstacle == "":
		r.Log.Info("replaced the companion with this release's", "file", path)
	case ctx.Err() == nil && k.warned.Allows(path, timing.Forever):
		r.Log.Warn("the site lacks this release's companion, so a limit that a web request gives with ->rate_limit() may be ignored; "+
			"run `queuety-worker companion install`", "because", obstacle, "file", path)
	}
}
