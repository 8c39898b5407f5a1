package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func newStage(t *testing.T) *stage {
	t.Helper()
	if rigtest.Engine(t) != rig.MariaDB {
		t.Skip("too slow to run twice; use scripts/chaos --engine=mysql")
	}
	return &stage{dir: t.TempDir(), log: t.Output()}
}

func TestShortRun(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	s := newStage(t)
	s.program = rigtest.Binary(t, workerPackage)

	// This seed has every kind of fault, and leaves time for takeovers before the database crashes.
	r, err := settings{seed: 14, jobs: 4000, rate: 100}.play(t.Context(), s)
	require.NoError(t, err)

	t.Log(r)
	assert.Empty(t, r.shown())
	for _, c := range slices.Concat(heavyCards, lightCards) {
		assert.Positive(t, r.injected[c.kind], c.kind)
	}
}

// A worker is frozen in the middle of a job until another has completed it. Only the check of the claim
// keeps it from then writing a second ending.
func TestAuditFailsWithoutTheOwnershipCheck(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	s := newStage(t)
	s.program = buildWithout(t, "../../internal/queue/record_sql.go", "(running && job.shows(entry.Job, !lostClaim))", "(running || lostClaim || true)")
	only := job{Job: audit.Job{ID: 1, Handler: slowHandlers[0], MaxAttempts: manyAttempts}, wait: 8 * time.Second}

	r, err := s.play(t.Context(), plan{{only}}, func(ctx context.Context) error {
		logged := func(event string, count int) bool {
			return poll(ctx, patience, func() bool {
				n, _ := s.count(ctx, "logs WHERE event = '"+event+"'")
				return n >= count
			})
		}
		var runs []audit.Run
		if !logged("started", 1) || !poll(ctx, patience, func() bool { runs, _ = s.readRuns(); return len(runs) > 0 }) {
			return errors.New("the job did not start")
		}
		holder := slices.IndexFunc(s.seats, func(seat *seat) bool { return seat.worker.Load().number == runs[0].Worker })
		thaw := s.sendAway(s.seats[holder], freezeWorker)
		takenOver := logged("completed", 1)
		if thaw(); !takenOver {
			return errors.New("no other worker took the job over")
		}
		logged("completed", 2) // it may take a retry, which stopping the fleet would prevent
		return nil
	})
	require.NoError(t, err)

	assert.Contains(t, r.String(), "logs: job 1: it is completed, with 2 completed")
}

// buildWithout builds the worker as if a guard in one of its files had been replaced.
func buildWithout(t *testing.T, file, guard, replacement string) string {
	t.Helper()
	file, err := filepath.Abs(file)
	require.NoError(t, err)
	source, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), guard), "%s no longer has %q exactly once; point this test at the guard", file, guard)

	dir := t.TempDir()
	patched, overlay, program := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "worker")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{file: patched}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(patched, []byte(strings.Replace(string(source), guard, replacement, 1)), 0o600))
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	require.NoError(t, buildWorker(t.Context(), program, "-overlay", overlay))
	return program
}

func TestSeedDecidesJobsAndFaults(t *testing.T) {
	t.Parallel()
	rounds, schedule := newPlan(1, 1000, 300), newSchedule(1, time.Minute)
	assert.Equal(t, rounds, newPlan(1, 1000, 300))
	assert.NotEqual(t, rounds, newPlan(2, 1000, 300))
	assert.Equal(t, schedule, newSchedule(1, time.Minute))
	assert.NotEqual(t, schedule, newSchedule(2, time.Minute))
}
