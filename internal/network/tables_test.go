package network

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/schema"
)

func TestChangesOfPluginsAndDueEventsAreSeenAcrossCollations(t *testing.T) {
	t.Parallel()
	env, tables := newTables(t, "utf8mb4_unicode_520_ci", "utf8mb4_general_ci", "latin1_swedish_ci")
	changedBy := func(statement string) (ids []int64) {
		before, err := tables.Sites(t.Context())
		require.NoError(t, err)
		env.Exec(statement)
		after, err := tables.Sites(t.Context())
		require.NoError(t, err)
		for i := range after {
			if after[i] != before[i] {
				ids = append(ids, after[i].ID)
			}
		}
		return ids
	}

	assert.Equal(t, []int64{2}, changedBy(`UPDATE wp_2_options SET option_value = 'other' WHERE option_name = 'active_plugins'`))
	assert.Equal(t, []int64{1, 2, 3}, changedBy(`UPDATE wp_sitemeta SET meta_value = 'other'`))

	queries := make([]WorkQuery, 3)
	for i := range queries {
		db := tables.Base.ForSite(tables.prefixOf(int64(i+1)), nil)
		require.NoError(t, schema.Migrate(t.Context(), db, schema.OfHooks))
		queries[i].AddHooks(Hooks{DB: db, OptionsTable: db.Prefix() + "options"})
	}
	all, err := tables.FindWork(t.Context(), queries, true)
	require.NoError(t, err)
	for _, due := range all {
		assert.NotEmpty(t, due.Hooks)
	}
}

func TestLockedOptionsAreNoChangeOfPluginsAndHideNoOtherSites(t *testing.T) {
	t.Parallel()
	env, tables := newTables(t, "utf8mb4_bin", "utf8mb4_bin")
	n := New(Config{DB: tables, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, n.list(t.Context()))
	before := n.Sites()
	conn, err := env.DB.SQL.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.ExecContext(t.Context(), `LOCK TABLES wp_options WRITE`)
	require.NoError(t, err)
	env.Exec(`UPDATE wp_2_options SET option_value = 'other' WHERE option_name = 'active_plugins'`)

	require.NoError(t, n.list(t.Context()))

	assert.Equal(t, before[0], n.Sites()[0])
	assert.NotEqual(t, before[1].Plugins, n.Sites()[1].Plugins)
}

func TestDeletedSiteIsNoErrorButMissingTablesAre(t *testing.T) {
	t.Parallel()
	env, tables := newTables(t, "utf8mb4_bin", "utf8mb4_bin")
	var log strings.Builder
	n := New(Config{DB: tables, InMaintenance: func() bool { return false }, Log: slog.New(slog.NewTextHandler(&log, nil))})
	n.claiming = t.Context()
	require.NoError(t, n.list(t.Context()))
	for id, m := range n.sites {
		m.known, m.settingsDueAt = &Known{}, time.Now().Add(time.Hour)
		m.known.WorkQuery.AddHooks(Hooks{DB: tables.Base.ForSite(tables.prefixOf(id), nil), ActionsTable: "dropped"})
	}
	env.Exec(`DELETE FROM wp_blogs WHERE blog_id = 2`)

	require.NoError(t, n.look(t.Context(), true))

	require.Len(t, n.Sites(), 1)
	assert.Equal(t, Failing, n.Sites()[0].State)
	assert.Contains(t, log.String(), `no longer served" site=site2.test`)
	assert.Equal(t, 1, strings.Count(log.String(), "level=ERROR"))
}
