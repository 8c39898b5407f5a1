package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// ClaimState is how a claim stands.
type ClaimState int

// The states of a claim.
const (
	// Changed is a row that someone has buried, retried, completed or deleted.
	Changed ClaimState = iota
	StillOurs
	// TakenOver is a job that has been recovered, because this worker was taken for dead.
	TakenOver
)

// renew says how the claim on each of the jobs stands. Where it is held and reserved_at is older than maxAge,
// it refreshes that, so that no stale recovery takes the job.
func (s *Store) renew(ctx context.Context, jobs []*attempt.Job, maxAge time.Duration) (states []ClaimState, err error) {
	for chunk := range slices.Chunk(jobs, database.LongestList) {
		running, err := runningJobs(ctx, s.DB, idsOf(chunk), "")
		var tokens map[int64]int64
		if err == nil {
			tokens, err = s.tokens(ctx, idsOf(chunk))
		}
		if err != nil {
			return states, fmt.Errorf("check the running jobs: %w", err)
		}
		var claimed []int64
		for _, job := range chunk {
			switch {
			case tokens[job.ID] != job.Token:
				states = append(states, TakenOver)
			case running[job.ID].shows(job, true):
				states, claimed = append(states, StillOurs), append(claimed, job.ID)
			case job.BelongsToEngine() && s.EngineHasSettled(ctx, job):
				states = append(states, StillOurs)
			default:
				states = append(states, Changed)
			}
		}
		if err := s.refresh(ctx, claimed, maxAge); err != nil {
			return states, fmt.Errorf("renew the running jobs: %w", err)
		}
	}
	return states, nil
}

// EngineHasSettled reports whether the attempt changed its row itself. The engine goes on after that,
// with compensations and webhooks. When in doubt it says yes, and is asked again.
func (s *Store) EngineHasSettled(ctx context.Context, job *attempt.Job) bool {
	var settled bool
	err := s.DB.Pool().GetContext(ctx, &settled, `SELECT
		(SELECT COUNT(*) FROM `+s.DB.Table("jobs")+` WHERE id = ? AND status = 'completed' AND attempts = ?) +
		(SELECT COUNT(*) FROM `+s.DB.Table("logs")+` WHERE job_id = ? AND attempt = ? AND event IN ('failed', 'buried')) > 0`,
		job.ID, job.Attempt, job.ID, job.Attempt)
	return settled || err != nil
}

// refresh skips a row that someone has locked, which would otherwise keep all the others from being refreshed.
func (s *Store) refresh(ctx context.Context, ids []int64, maxAge time.Duration) error {
	return s.DB.Transact(ctx, func(tx *database.Tx) error {
		var old []int64
		err := tx.SelectContext(ctx, &old, `SELECT id FROM `+s.DB.Table("jobs")+` FORCE INDEX (PRIMARY) WHERE id IN `+database.IDList(ids)+`
		AND status = 'processing' AND reserved_at <= NOW() - INTERVAL ? SECOND FOR UPDATE SKIP LOCKED`, int64(maxAge/time.Second))
		if err == nil && len(old) > 0 {
			_, err = tx.ExecContext(ctx, `UPDATE `+s.DB.Table("jobs")+` FORCE INDEX (PRIMARY) SET reserved_at = NOW() WHERE id IN `+database.IDList(old))
		}
		return err
	})
}

// SaveProgress stores JSON in the heartbeat_data of a job that is still ours.
func (s *Store) SaveProgress(ctx context.Context, job *attempt.Job, progress []byte) error {
	_, err := s.DB.Pool().ExecContext(ctx, `UPDATE `+s.DB.Table("jobs")+` job SET reserved_at = NOW(), heartbeat_data = ?
		WHERE id = ? AND status = 'processing' AND attempts = ? AND (SELECT token FROM `+s.DB.Table("worker_claims")+` claim WHERE `+schema.SameJob+`) = ?`,
		string(progress), job.ID, job.Attempt, job.Token)
	return database.Wrap(err, "store the progress of job %d", job.ID)
}

// stale returns some of the running jobs above the given id, in any queue, whose claims are older than age, and those claims.
func (s *Store) stale(ctx context.Context, age time.Duration, after int64) (ids []int64, running map[int64]runningJob, err error) {
	err = s.DB.Pool().SelectContext(ctx, &ids, `SELECT id FROM `+s.DB.Table("jobs")+` FORCE INDEX (idx_reserved)
		WHERE status = 'processing' AND reserved_at < NOW() - INTERVAL ? SECOND AND id > ? ORDER BY id LIMIT 200`, policy.WholeSeconds(age), after)
	if err == nil {
		running, err = runningJobs(ctx, s.DB, ids, ``)
	}
	return ids, running, database.Wrap(err, "find stale jobs")
}
