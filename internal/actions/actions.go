// Package actions runs Action Scheduler's actions. Its own store and runner, in bridge/php/Actions.php, claim and run them.
package actions

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	hooks "github.com/queuety-worker/queuety-worker/internal/formerhooks"
)

const (
	// RunnerHook is the WP-Cron event that starts Action Scheduler's own runner.
	RunnerHook = "action_scheduler_run_queue"
	// cleanInterval is how often that event would have it clean up.
	cleanInterval = time.Minute
	// leastClaim is its own runner's. A claim sorts all due actions, so it grows while they start in time.
	leastClaim = 25
	// slowAfter is when a running action gives up its claim, since its own runners start only while nothing is claimed.
	slowAfter = 2 * time.Second
)

// ending is an action that PHP did not see to its end. It has no Failure if it did not start.
type ending struct {
	hooks.Hook
	Failure attempt.Failure `json:"failure"`
	// Slow reports that it is still running, and is only to lose its claim.
	Slow bool `json:"slow"`
}

type scheduler struct {
	hooks.Config
	db *database.DB
	// last is the last listing, if any.
	last     *hooks.Listing
	arrivals attempt.Arrivals
	cleanAt  time.Time
	// started counts the actions that have found a slot since the last claim.
	started atomic.Int64

	mu sync.Mutex
	// open counts the actions of each claim that have not ended.
	open map[string]int
	// endings and spentClaims wait for Settle.
	endings     []ending
	spentClaims []string
}

// New returns the source of a site's actions.
func New(config hooks.Config, db *database.DB) *hooks.Source {
	return hooks.New(config, "action", &scheduler{Config: config, db: db, open: map[string]int{}})
}

func (s *scheduler) Due(ctx context.Context) (bool, error) {
	switch {
	case s.last.IsOutdated():
		return true, nil
	case s.last.Absent:
		return false, nil
	case s.last.Table == "":
		return true, nil
	}
	due, newest, err := hasDueAction(ctx, s.db, s.last.Table)
	if err == nil {
		s.arrivals.Note(newest)
	}
	return due || time.Now().After(s.cleanAt), err
}

func (s *scheduler) Take(ctx context.Context) ([]hooks.Hook, error) {
	if time.Now().After(s.cleanAt) {
		s.cleanAt = time.Now().Add(cleanInterval)
		if result := s.PHP.Call(ctx, attempt.Call{Scheduler: attempt.Actions, Method: "clean"}, new(any)); result.Verdict == attempt.Failed {
			s.Log.Warn("Action Scheduler's cleanup failed", "error", result.Failure.Message)
		}
	}
	listing := hooks.Listing{At: time.Now()}
	most := max(leastClaim, min(int(s.started.Swap(0))*3/2, 2*s.Slots))
	call := attempt.Call{
		Scheduler: attempt.Actions, Method: "claim", Args: map[string]any{"most": most},
		Polls: s.last != nil && s.last.Table == "" && !s.last.Absent,
	}
	if err := hooks.Ask(ctx, s.PHP, call, &listing); err != nil {
		return nil, err
	}
	if wasAbsent := s.last != nil && s.last.Absent; listing.Absent && !wasAbsent {
		s.Log.Warn("the site has no Action Scheduler, so --action-scheduler has nothing to run until a plugin brings it")
	} else if wasAbsent && !listing.Absent {
		s.Log.Info("the site now has Action Scheduler")
	}
	s.last = &listing

	s.mu.Lock()
	defer s.mu.Unlock()
	for i, action := range listing.Hooks {
		id, err := strconv.ParseInt(action.ID, 10, 64)
		if listing.Hooks[i].Since = s.arrivals.Since(id); err != nil {
			listing.Hooks[i].Since = time.Now()
		}
		s.open[action.Group]++
	}
	return listing.Hooks, nil
}

func (s *scheduler) Run(ctx context.Context, action hooks.Hook) attempt.Result {
	s.started.Add(1)
	defer time.AfterFunc(slowAfter, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.endings = append(s.endings, ending{Hook: action, Slow: true})
	}).Stop()
	var ran bool
	args := map[string]any{"id": action.ID, "claim": action.Group}
	result := s.PHP.Call(ctx, attempt.Call{Scheduler: attempt.Actions, Method: "run", Args: args, Hook: action.Name, Backlog: action.Backlog}, &ran)
	if result.Verdict == attempt.Succeeded && !ran {
		result.Verdict = attempt.NotStarted
	}
	return result
}

func (s *scheduler) End(action hooks.Hook, result attempt.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if result.Verdict != attempt.Succeeded {
		s.endings = append(s.endings, ending{Hook: action, Failure: result.Failure})
	}
	// No sooner, since a release would also free an action that is just starting.
	if s.open[action.Group]--; s.open[action.Group] == 0 {
		delete(s.open, action.Group)
		s.spentClaims = append(s.spentClaims, action.Group)
	}
}

func (s *scheduler) Settle(ctx context.Context) error {
	s.mu.Lock()
	endings, claims := s.endings, s.spentClaims
	s.mu.Unlock()
	if len(endings)+len(claims) == 0 {
		return nil
	}
	args := map[string]any{"endings": endings, "claims": claims}
	if err := hooks.Ask(ctx, s.PHP, attempt.Call{Scheduler: attempt.Actions, Method: "settle", Args: args}, new(any)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endings, s.spentClaims = s.endings[len(endings):], s.spentClaims[len(claims):]
	return nil
}

// hasDueAction looks into Action Scheduler's table, by this machine's clock as its PHP does, and also returns the highest id there.
func hasDueAction(ctx context.Context, db *database.DB, table string) (due bool, newest int64, err error) {
	err = db.Reserved().Pool().QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+database.QuoteName(table)+`
			WHERE status = 'pending' AND claim_id = 0 AND scheduled_date_gmt <= ?), (SELECT IFNULL(MAX(action_id), 0) FROM `+database.QuoteName(table)+`)`,
		time.Now().UTC().Format(time.DateTime)).Scan(&due, &newest)
	return due, newest, database.Wrap(err, "read %s", table)
}
