package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// Run is a row of the history, as commands and pages show it.
type Run struct {
	*history.Run
	// RetryID is the run that is its next attempt, if it has one.
	RetryID int64
	// Now is when it was read.
	Now time.Time
}

// Wait is how long it was due before it started, or has been so far. It is unknown for a run without a time.
func (r Run) Wait() (_ time.Duration, isKnown bool) {
	return max(cmp.Or(r.StartedAt, r.Now).Sub(r.DueAt), 0), r.DueAt.Unix() > 0
}

// Duration is how long it ran, or has run so far. Nobody knows when a lost run ended.
func (r Run) Duration() (_ time.Duration, isKnown bool) {
	return max(cmp.Or(r.EndedAt, r.Now).Sub(r.StartedAt), 0), !r.StartedAt.IsZero() && r.Outcome != history.Lost
}

// HasFailed reports that it has ended badly.
func (r Run) HasFailed() bool {
	return slices.Contains(history.Failures, r.Outcome)
}

// ArgumentsText is JSON, or else the arguments as they are stored. It is empty if they were too large to keep.
func (r Run) ArgumentsText() (text string, isJSON bool) {
	if decoded, err := jobs.DecodePayload(r.Arguments); err == nil && r.Arguments != nil {
		return string(decoded), true
	}
	return string(r.Arguments), false
}

// WhyNoRetry is empty for a run that can be run again.
func (r Run) WhyNoRetry() string {
	switch {
	case r.Outcome == history.Running:
		return fmt.Sprintf("Run #%d has not ended, and could then run twice at once.", r.ID)
	case r.RetryID != 0:
		return fmt.Sprintf("Run #%d has been retried already, as run #%d.", r.ID, r.RetryID)
	case !r.CanRetry():
		return fmt.Sprintf("Run #%d cannot be retried, because the history does not have its arguments or its hook's name whole.", r.ID)
	}
	return ""
}

// RunQuery picks runs, the newest first.
type RunQuery struct {
	// Hook may end in *.
	Hook   string
	Failed bool
	// Search is looked for in the arguments, the error and what was printed, in any letter case.
	Search string
	// Before, if set, is above the ids.
	Before int64
	Limit  int
}

// FoundRuns is a page of them.
type FoundRuns struct {
	Runs []Run
	// Next is the Before of the next page, or zero. OutOfTime reports that the search stopped there.
	Next      int64
	OutOfTime bool
}

// SearchRuns goes through the history in steps, and takes none after that time.
func SearchRuns(ctx context.Context, db *database.DB, q RunQuery, within time.Duration) (found FoundRuns, err error) {
	where, args, step := `TRUE`, []any{}, min(q.Limit+1, database.LongestList)
	if q.Hook != "" {
		where, args = hookMatches(q.Hook)
	}
	if q.Failed {
		where += ` AND ` + isFailure
	}
	mayMatch, likes, folded := ``, []any{}, foldCase(q.Search)
	if q.Search != "" {
		// Serialized arguments are searched as they are shown, which the database cannot do.
		mayMatch = ` AND (CONVERT(arguments USING latin1) LIKE ? OR error LIKE ? OR printed LIKE ? OR arguments LIKE 'a:%')`
		likes, step = slices.Repeat([]any{likePattern(q.Search)}, 3), database.LongestList
	}
	for before, began := cmp.Or(q.Before, math.MaxInt64), time.Now(); ; {
		var ids []int64
		err := db.Pool().SelectContext(ctx, &ids, `SELECT id FROM `+db.Table("worker_runs")+` WHERE `+where+` AND id < ? ORDER BY id DESC LIMIT ?`,
			append(args, before, step)...)
		if err != nil {
			return found, database.Wrap(err, "search the history of runs")
		}
		runs, err := readRuns(ctx, db, `id IN `+database.IDList(ids)+mayMatch, likes...)
		for _, run := range runs {
			if q.Search != "" && !run.contains(folded) {
				continue
			} else if len(found.Runs) == q.Limit {
				found.Next = found.Runs[q.Limit-1].ID
				return found, err
			}
			found.Runs = append(found.Runs, run)
		}
		if err != nil || len(ids) < step {
			return found, err
		}
		if before = ids[step-1]; q.Search != "" && time.Since(began) > within {
			found.Next, found.OutOfTime = before, true
			return found, nil
		}
	}
}

func (r Run) contains(folded string) bool {
	arguments, _ := r.ArgumentsText()
	return containsText(arguments, folded) || containsText(r.Failure.Message, folded) || containsText(r.Printed, folded)
}

func readRuns(ctx context.Context, db *database.DB, where string, args ...any) ([]Run, error) {
	stored, err := history.Read(ctx, db, `WHERE `+where+` ORDER BY id DESC`, args...)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	tokens := make([]int64, len(stored))
	for i, run := range stored {
		tokens[i] = run.RetryToken()
	}
	var retries []struct{ Token, ID int64 }
	err = db.Pool().SelectContext(ctx, &retries, `SELECT token, id FROM `+db.Table("worker_runs")+` WHERE token IN `+database.IDList(tokens))
	runs, now := make([]Run, len(stored)), time.Now()
	for i, run := range stored {
		runs[i] = Run{Run: run, Now: now}
	}
	for _, retry := range retries {
		runs[slices.Index(tokens, retry.Token)].RetryID = retry.ID
	}
	return runs, database.Wrap(err, "look for retries")
}

// ReadRun refuses an id that the history does not have.
func ReadRun(ctx context.Context, db *database.DB, id int64) (Run, error) {
	runs, err := readRuns(ctx, db, `id = ?`, id)
	if len(runs) == 0 {
		return Run{}, cmp.Or(err, refuse("Run #%d not found. The history keeps a run for %d days, and a hook's last %d successes.",
			id, history.KeptDays, history.KeptSuccesses))
	}
	return runs[0], err
}

// RetryRun makes a run's next attempt due now. A run has only one, however often it is retried and by whom.
func RetryRun(ctx context.Context, db *database.DB, run Run) (c Change, err error) {
	next := run
	if run.RetryID == 0 && run.Outcome != history.Waiting {
		if why := run.WhyNoRetry(); why != "" {
			return c, Refusal(why)
		}
		err = db.Transact(ctx, func(tx *database.Tx) error { return history.Write(ctx, tx, []history.Run{*run.Retry(time.Now())}) })
		if err != nil {
			return c, err
		} else if run, err = ReadRun(ctx, db, run.ID); err != nil {
			return c, err
		}
	} else if run.RetryID != 0 {
		if next, err = ReadRun(ctx, db, run.RetryID); err != nil {
			return c, err
		} else if next.Outcome != history.Waiting {
			return c, refuse("%s Its outcome is: %s.", run.WhyNoRetry(), next.Outcome)
		}
		c.warn("its retry was waiting already, so no other was added")
	}

	id := cmp.Or(run.RetryID, run.ID)
	if _, err := db.Pool().ExecContext(ctx, `UPDATE `+db.Table("worker_runs")+` SET due_at = LEAST(due_at, UTC_TIMESTAMP(3))
		WHERE id = ? AND outcome = 'waiting'`, id); err != nil {
		return c, database.Wrap(err, "make run %d due", id)
	}
	if c.Done = fmt.Sprintf("Run #%d is due now.", id); id != run.ID {
		c.Done = fmt.Sprintf("Run #%d is retried as run #%d, which is due now.", run.ID, id)
	}
	if run.Outcome == history.Succeeded {
		c.warn("run #%d had succeeded, and its hook will fire again", run.ID)
	}
	rules, err := admission.ReadHookRules(ctx, db)
	if rule := rules.For(run.Hook); rule.Paused {
		c.warn("it waits for the pause of '%s' to end", rule.Pattern)
	}
	return c, err
}

// FirstLine is the start of a text, for a list.
func FirstLine(text string, bytes int) string {
	line, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if rest != "" {
		line += " …"
	}
	return database.FitText(line, bytes)
}
