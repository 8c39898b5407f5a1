package network

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
		queries[i].AddEvents(tables.prefixOf(int64(i+1)) + "options")
	}
	all, err := tables.FindWork(t.Context(), queries, true)
	require.NoError(t, err)
	for _, due := range all {
		assert.NotEmpty(t, due.Events)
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
