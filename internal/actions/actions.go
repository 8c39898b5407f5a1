// Package actions is the scheduler of Action Scheduler's actions. It finds and claims them in SQL,
// and has Action Scheduler's own runner run them, through bridge/php/Actions.php.
package actions

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// RunnerHook is the WP-Cron event that starts Action Scheduler's own runner.
const RunnerHook = "action_scheduler_run_queue"

const (
	// askInterval is how often its own runner would read the site's settings and clean up.
	askInterval = time.Minute
	// mendInterval is how soon PHP is asked again, while it has no Action Scheduler or a table is at fault.
	mendInterval = 10 * time.Second
)

// setup is what the site's PHP says of its Action Scheduler.
type setup struct {
	Absent bool `json:"absent"`
	// The tables are unnamed for a custom store, which only PHP can read.
	Table        string `json:"table"`
	ClaimsTable  string `json:"claims_table"`
	GroupsTable  string `json:"groups_table"`
	OptionsTable string `json:"options_table"`
	// Priority, Filter and OrderBy are SQL. The last two are empty unless the site changes what its runners claim.
	Priority string `json:"priority"`
	Filter   string `json:"filter"`
	OrderBy  string `json:"order_by"`
	Batches  int    `json:"batches"`
	// The periods are in seconds, and below zero for never. After them its cleaner fails a running action, and frees a claimed one.
	FailurePeriod int64 `json:"failure_period"`
	TimeoutPeriod int64 `json:"timeout_period"`
	UTCOffset     int64 `json:"utc_offset"`

	askedAt time.Time
}

func (s *setup) actions() string {
	return database.QuoteName(s.Table)
}

func (s *setup) claims() string {
	return database.QuoteName(s.ClaimsTable)
}

func period(seconds int64) time.Duration {
	if seconds < 0 || seconds > int64(timing.Forever/time.Second) {
		return timing.Forever
	}
	return time.Duration(seconds) * time.Second
}

// sqlTime is by this machine's clock, as all of Action Scheduler's times are by PHP's.
func sqlTime(at time.Time) string {
	return at.UTC().Format(`'2006-01-02 15:04:05'`)
}

// touched is the assignment that keeps its cleaner off an action.
func (s *setup) touched() string {
	now := time.Now()
	return `last_attempt_gmt = ` + sqlTime(now) + `, last_attempt_local = ` + sqlTime(now.Add(time.Duration(s.UTCOffset)*time.Second))
}

type scheduler struct {
	hooks.Config
	// setup is nil until the first look.
	setup atomic.Pointer[setup]
	// isInDoubt reports that the setup has turned out not to fit.
	isInDoubt atomic.Bool
	finder    finder
	claimer   claimer
	keeper    keeper

	mu sync.Mutex
	// endings wait for the release of their claim.
	endings map[*hooks.Claim][]ending
}

// New returns the scheduler of a site's actions.
func New(config hooks.Config) hooks.Scheduler {
	config.DB = config.DB.Reserved()
	return &scheduler{Config: config, endings: map[*hooks.Claim][]ending{}}
}

func call(method string, args map[string]any) attempt.Call {
	return attempt.Call{Scheduler: attempt.Actions, Method: method, Args: args}
}

// askSetup needs a new process, since plugins add their filters while they boot.
func (s *scheduler) askSetup(ctx context.Context) (*setup, error) {
	now, question := &setup{askedAt: time.Now()}, call("where", nil)
	question.Since = now.askedAt
	if err := hooks.Ask(ctx, s.PHP, question, now); err != nil {
		return nil, err
	}
	s.isInDoubt.Store(false)
	before := s.setup.Swap(now)
	if wasAbsent := before != nil && before.Absent; now.Absent && !wasAbsent {
		s.Log.Warn("the site has no Action Scheduler, so --action-scheduler has nothing to run until a plugin brings it")
	} else if wasAbsent && !now.Absent {
		s.Log.Info("the site now has Action Scheduler")
	}
	return now, nil
}

func (s *scheduler) Look(ctx context.Context) (listing hooks.Listing, err error) {
	site := s.setup.Load()
	if site == nil {
		if site, err = s.askSetup(ctx); err != nil {
			return listing, err
		}
		// What a dead runner has left comes first in its group.
		if err := s.clean(ctx, site); err != nil && ctx.Err() == nil {
			s.Log.Warn("Action Scheduler's cleanup failed", "error", err)
		}
	}
	switch {
	case site.Absent:
		return hooks.Listing{GroupPlaces: 1}, nil
	case site.Table == "":
		listing, err = s.askDue(ctx)
	default:
		listing, err = s.finder.find(ctx, s.DB, site)
	}
	if database.IsTableFault(err) {
		s.isInDoubt.Store(true)
	}
	listing.GroupPlaces, listing.Timeout = max(site.Batches, 0), period(site.FailurePeriod)
	return listing, err
}
