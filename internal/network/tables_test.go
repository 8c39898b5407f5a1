package network

import (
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

	lookouts := make([]Lookout, 3)
	for i := range lookouts {
		lookouts[i].AddEvents(tables.prefixOf(int64(i+1)) + "options")
	}
	all, err := tables.Signs(t.Context(), lookouts, true)
	require.NoError(t, err)
	for _, signs := range all {
		assert.NotEmpty(t, signs.Events)
	}
}
