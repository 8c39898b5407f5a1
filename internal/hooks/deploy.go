package hooks

import (
	"context"
	"database/sql"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

// missingPlugins knows since when the files of active plugins have been missing.
// That is kept in worker_state, so that a plugin which is gone for good holds the work once, and not at each start.
type missingPlugins struct {
	db  *database.DB
	log *slog.Logger

	mu    sync.Mutex
	since map[string]time.Time
	// awaited is the last that held a hook, and excused are those that the log has given up on.
	awaited string
	excused map[string]bool
}

const missingRow = `CONCAT('missing:', SHA2(?, 224))`

func (m *missingPlugins) load(ctx context.Context) error {
	m.since, m.excused = map[string]time.Time{}, map[string]bool{}
	query := `SELECT SUBSTRING(value, 11), UNIX_TIMESTAMP() - LEFT(value, 10) FROM ` + m.db.Table("worker_state") + ` WHERE name LIKE 'missing:%'`
	err := m.db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var file string
		var seconds float64
		err := row.Scan(&file, &seconds)
		m.since[file] = time.Now().Add(-time.Duration(seconds) * time.Second)
		return err
	})
	return database.Wrap(err, "read which plugins are missing")
}

// mayLack implements attempt.Call.Lacks.
func (s *Source) mayLack(files []string) bool {
	m, mayFire := &s.missing, true
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, file := range files {
		if m.since[file].IsZero() {
			m.since[file] = time.Now()
			ctx, cancel := context.WithTimeout(s.claiming, patience)
			_, err := m.db.Pool().ExecContext(ctx, `INSERT IGNORE INTO `+m.db.Table("worker_state")+` (name, value)
				VALUES (`+missingRow+`, CONCAT(UNIX_TIMESTAMP(), ?))`, file, file)
			s.warn(ctx, database.Wrap(err, "note a missing plugin"))
			cancel()
		}
		if left := longestBrokenDeploy - time.Since(m.since[file]); left > 0 {
			if m.awaited, mayFire = file, false; s.logged.Allows("missing "+file, time.Minute) {
				m.log.Warn("work waits, because the file of an active plugin is missing", "file", file, "at_most", left.Round(time.Second))
			}
		} else if !m.excused[file] {
			m.excused[file] = true
			m.log.Warn("work goes on without an active plugin, whose file has long been missing", "file", file)
		}
	}
	return mayFire
}

func (m *missingPlugins) subject() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return "the missing file " + m.awaited
}

// forgetFound forgets the files that are back.
func (m *missingPlugins) forgetFound(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, file := range slices.Collect(maps.Keys(m.since)) {
		if _, err := os.Stat(file); err != nil {
			continue
		}
		if _, err := m.db.Pool().ExecContext(ctx, `DELETE FROM `+m.db.Table("worker_state")+` WHERE name = `+missingRow, file); err != nil {
			return database.Wrap(err, "forget a missing plugin")
		}
		delete(m.since, file)
		delete(m.excused, file)
	}
	return nil
}

// holdIfBroken holds the hook of a run that has failed on a file which does not parse, since all its runs would.
func (s *Source) holdIfBroken(run *Run) {
	if run.Failure.Class != "ParseError" && run.Failure.Class != "CompileError" {
		return
	}
	where, _, _ := strings.Cut(run.Failure.Trace, "\n")
	path := where[:max(strings.LastIndexByte(where, '('), 0)]
	file, err := os.Stat(path)
	if err != nil { // it was code given to eval()
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.claiming), patience)
	defer cancel()
	s.Log.Warn("a hook is held until a file that does not parse has changed", "hook", run.Hook, "file", path, "at_most", longestBrokenDeploy)
	s.warn(ctx, admission.ChangeHookRule(ctx, s.DB, run.Hook, func(rule *admission.HookRule) {
		rule.Broken = admission.BrokenFile{Path: path, Size: file.Size(), At: run.StartedAt.UTC()}
	}))
}

// HoldIsOver reports that a file which did not parse has changed, or has been waited for long enough.
func HoldIsOver(broken admission.BrokenFile) bool {
	file, err := os.Stat(broken.Path)
	return err != nil || file.Size() != broken.Size || !file.ModTime().Before(broken.At) || time.Since(broken.At) >= longestBrokenDeploy
}

// liftBrokenHolds goes by the rules that the last round has read, which is recent while anything is due.
func (s *Source) liftBrokenHolds(ctx context.Context) error {
	s.mu.Lock()
	rules := s.rules
	s.mu.Unlock()
	for _, rule := range rules {
		broken := rule.Broken
		if broken.Path == "" || !HoldIsOver(broken) {
			continue
		}
		if !s.logged.Allows("lift "+rule.Pattern+broken.At.String(), time.Minute) {
			continue
		}
		if err := admission.ChangeHookRule(ctx, s.DB, rule.Pattern, func(stored *admission.HookRule) {
			if stored.Broken == broken {
				stored.Broken = admission.BrokenFile{}
			}
		}); err != nil {
			return err
		}
	}
	return nil
}
