package actions

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// rowsRead counts those that a transaction's connection has read so far.
func rowsRead(t *testing.T, tx *database.Tx) (sum int) {
	t.Helper()
	var counters []struct {
		Name  string `db:"Variable_name"`
		Value int    `db:"Value"`
	}
	require.NoError(t, tx.SelectContext(t.Context(), &counters, `SHOW SESSION STATUS WHERE Variable_name IN
		('Handler_read_key', 'Handler_read_next', 'Handler_read_prev', 'Handler_read_rnd_next', 'Handler_icp_attempts')`))
	for _, counter := range counters {
		sum += counter.Value
	}
	return sum
}

func TestLargeBacklogIsNeitherReadAgainAtEachLookNorByAClaim(t *testing.T) {
	const backlog = 1 << 13
	ctx, server := t.Context(), rigtest.Database(t)
	library := filepath.Join(rigtest.Part(t, "action-scheduler"), "action-scheduler.php")
	wordPress := rigtest.Site(t, server, rig.SiteOptions{})
	rigtest.Eval(t, wordPress, `require '`+library+`'; as_schedule_single_action(time() - 99, 'feed', [], 'feeds');`)
	db, err := database.Open(ctx, database.Config{DSN: server.DSN, TablePrefix: "wp_"})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, schema.Migrate(ctx, db, schema.OfHooks))
	add := func(hook, at, from string) {
		t.Helper()
		_, err := db.Pool().ExecContext(ctx, fmt.Sprintf(`INSERT INTO wp_actionscheduler_actions
			(hook, status, group_id, scheduled_date_gmt, scheduled_date_local, last_attempt_gmt, last_attempt_local)
			SELECT '%s', 'pending', group_id, %s, NOW(), NOW(), NOW() FROM wp_actionscheduler_actions WHERE hook = 'feed' %s`, hook, at, from))
		require.NoError(t, err)
	}
	for size := 1; size < backlog; size *= 2 {
		add("feed", "scheduled_date_gmt", "")
	}
	add("later", sqlTime(time.Now().Add(time.Hour)), "LIMIT 1")

	s := New(hooks.Config{DB: db}).(*scheduler)
	s.setup.Store(&setup{
		Table: "wp_actionscheduler_actions", ClaimsTable: "wp_actionscheduler_claims", GroupsTable: "wp_actionscheduler_groups",
		Priority: "priority", Batches: 1, FailurePeriod: 300, TimeoutPeriod: 300,
	})
	look := func() (sizes map[string]int, listing hooks.Listing) {
		t.Helper()
		listing, err := s.Look(ctx)
		require.NoError(t, err)
		sizes = map[string]int{}
		for _, b := range listing.Backlogs {
			sizes[b.Group+" "+b.Hook] = len(b.Entries)
		}
		return sizes, listing
	}
	sizes, whole := look()
	require.Equal(t, map[string]int{"feeds feed": backlog}, sizes)
	assert.Equal(t, backlog*pausePerRow, s.finder.pause)

	// The last look is moved back, so that an action has come due since.
	s.finder.pause, s.finder.dueBy = time.Hour, time.Now().Add(-20*time.Second)
	_, err = db.Pool().ExecContext(ctx, `UPDATE wp_actionscheduler_actions SET scheduled_date_gmt = `+sqlTime(time.Now().Add(-10*time.Second))+` WHERE hook = 'later'`)
	require.NoError(t, err)
	add("new", "scheduled_date_gmt", "LIMIT 2")
	sizes, partial := look()
	assert.True(t, partial.IsPartial)
	assert.Equal(t, map[string]int{"feeds later": 1, "feeds new": 2}, sizes)
	sizes, _ = look()
	assert.Empty(t, sizes)

	claim := &hooks.Claim{Group: "feeds", FreePlaces: 1}
	for _, entry := range whole.Backlogs[0].Entries[:10] {
		claim.Unstarted = append(claim.Unstarted, &hooks.Run{Entry: entry})
	}
	require.NoError(t, db.Transact(ctx, func(tx *database.Tx) error {
		before := rowsRead(t, tx)
		err := s.Claim(ctx, tx, claim)
		assert.Less(t, rowsRead(t, tx)-before, 100)
		return err
	}))
	assert.Len(t, claim.Unstarted, 10)
}
