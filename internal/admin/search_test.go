package admin_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func idsOf(jobs []admin.Job) (ids []int64) {
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

func TestSearchFindsTextHoweverItIsStored(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	for _, payload := range []string{
		1: `{"name":"M\u00fcller"}`, 2: `{"name":"M\u00DCLLER"}`, 3: `{"name":"Müller"}`, 4: `a:1:{s:4:"name";s:7:"MÜLLER";}`,
		5: `{"body":"{\"name\":\"M\\u00fcller\"}"}`, 6: `{"name":"Muller","off":"50 x","key":"axb"}`,
		7: `{"path":"a\/b","said":"\"hi\" \ud83d\ude00","dir":"C:\\new"}`, 8: `{"off":"50%","key":"a_b"}`,
		9: `{"name":"\u0418\u0432\u0430\u043d \u039f\u0394\u039f\u03a3"}`, 10: `{"broken\u12`,
	}[1:] {
		env.Add("go", payload)
	}
	env.Add("go", `{}`, harness.Columns{"error_message": "No mailbox for MÜLLER?"})

	for _, collation := range []string{"utf8mb4_unicode_ci", "utf8mb4_bin"} {
		env.Exec(`ALTER TABLE wp_queuety_jobs CONVERT TO CHARACTER SET utf8mb4 COLLATE ` + collation)
		for text, want := range map[string][]int64{
			"Müller": {11, 5, 4, 3, 2, 1}, "mÜLLER": {11, 5, 4, 3, 2, 1}, "muller": {6}, "A/B": {7}, `"hi" 😀`: {7}, `c:\new`: {7},
			"50%": {8}, "a_b": {8}, "%": {8}, "иВАН": {9}, "οδος": {9}, "broken": {10}, "?": {11}, "'": nil,
			"0418": nil, "u00fc": nil, `\u0418`: {9},
		} {
			found, err := admin.Search(t.Context(), db, admin.JobQuery{Search: text, Limit: 50}, 0)
			require.NoError(t, err)
			assert.Equal(t, want, idsOf(found.Jobs), "%s in %s", text, collation)
		}
	}
}

func TestSearchOutOfTimeGoesOnWhereItStoppedAndWaitsForNoLock(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	env.AddMany(500, "go", `{"a":"needle"}`)
	env.Add("go", `{"a":"needle"}`, harness.Columns{"id": int64(1) << 50})
	tx, err := env.DB.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer func() { assert.NoError(t, tx.Rollback()) }()
	_, err = tx.ExecContext(t.Context(), `UPDATE wp_queuety_jobs SET attempts = 1`)
	require.NoError(t, err)

	var seen []int64
	pages := 0
	for query := (admin.JobQuery{Search: "needle", Limit: 1000}); pages == 0 || query.Before != 0; pages++ {
		found, err := admin.Search(t.Context(), db, query, time.Nanosecond)
		require.NoError(t, err)
		assert.Equal(t, found.Next != 0, found.OutOfTime)
		seen, query.Before = append(seen, idsOf(found.Jobs)...), found.Next
	}

	assert.Greater(t, pages, 2)
	assert.Len(t, seen, 501)
	assert.IsDecreasing(t, seen)
}

func TestNewestFailuresIncludeAnOldJobBehindManyOthers(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	old := env.Add("go", `{}`, harness.Columns{"status": "buried", "failed_at": "2026-01-02"})
	env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event) VALUES (?, 'go', 'buried')`, old)
	env.AddMany(5001, "go", `{}`, harness.Columns{"status": "buried", "failed_at": "2026-01-01"})

	jobs, err := admin.NewestFailures(t.Context(), db, 2)

	require.NoError(t, err)
	assert.Equal(t, []int64{old, old + 5001}, idsOf(jobs))
}

func TestMeanWaitOfABurstIsNotThatOfItsFirstJobs(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	const due = "2026-01-01 00:00:00"
	env.AddMany(8900, "go", `{}`, harness.Columns{"status": "completed", "attempts": 1, "created_at": due, "available_at": due})
	env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, attempt, created_at)
		SELECT id, 'go', event, 1, created_at + INTERVAL ((id - 1) DIV 100) SECOND
		FROM wp_queuety_jobs, (SELECT 'started' AS event UNION SELECT 'completed') events ORDER BY id, event DESC`)
	from := int64(env.Int(`SELECT FLOOR(UNIX_TIMESTAMP(?))`, due))

	for seconds, mean := range map[int64]float64{2: 0.5, 21: 10, 1200: 44} {
		traffic, err := admin.MeasureTraffic(t.Context(), db, from, from+seconds)
		require.NoError(t, err)
		assert.InEpsilon(t, mean, float64(traffic.Waited)/float64(traffic.Starts), 0.03, fmt.Sprint(seconds))
		assert.InEpsilon(t, traffic.Completed, traffic.Starts, 0.05, "a sample weighs as much as what it stands for")
	}
}

func TestSearchFindsWhatIsShown(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	for _, payload := range []string{
		1: `{"order":{"id":36,"paid":true},"items":[{"sku":"a"},{"sku":"b"}],"total":12.5}`, 2: `{"order":{"id":360},"a.b":null}`,
		3: `{"order": {"id": "36"}, "said": "\"M\u00fcller\"", "note": ""}`, 4: `a:1:{s:5:"order";a:2:{s:2:"id";i:36;s:4:"paid";b:1;}}`,
		5: `{"id":9007199254740993}`,
	}[1:] {
		env.Add("go", payload)
	}
	waiting := env.Add(`Shop\Jobs\SyncOrder`, `{}`, harness.Columns{"available_at": "2999-01-01"})
	env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, error_class, error_message)
		VALUES (?, 'go', 'failed', 'Old', 'mended since'), (?, 'go', 'failed', ?, 'No route'), (?, 'go', 'retried', NULL, NULL)`, waiting, waiting, `Http\ConnectException`, waiting)
	found := func(query admin.JobQuery) []int64 {
		query.Limit = 50
		page, err := admin.Search(t.Context(), db, query, 0)
		require.NoError(t, err)
		return idsOf(page.Jobs)
	}

	for text, want := range map[string][]int64{
		`"id": 36,`: {4, 1}, "{\n    \"id\": 36,\n    \"paid\": true\n}": {4, 1}, `"said": "\"Müller\""`: {3}, `"id":"36"`: {3},
		"no route": {6}, "ConnectException": {6}, "syncorder": {6}, `Jobs\SyncOrder`: {6}, "mended": nil,
	} {
		assert.Equal(t, want, found(admin.JobQuery{Search: text}), text)
	}
	for text, want := range map[string][]int64{
		"order.id=36": {4, 3, 1}, `order[id] = "36"`: {4, 3, 1}, "id=36": nil, "order=36": nil, "order.paid=true": {4, 1}, "items.sku=b": {1}, "items.0.sku=b": nil,
		"total=12.50": {1}, "a.b=null": {2}, `note=""`: {3}, `said="\"Müller\""`: {3}, "id=9007199254740993": {5}, "id=9007199254740992": nil,
	} {
		field, err := admin.ParseField("where", text)
		require.NoError(t, err)
		assert.Equal(t, want, found(admin.JobQuery{Where: field}), text)
	}
	for _, text := range []string{"order", "=36", "order.id="} {
		_, err := admin.ParseField("where", text)
		require.ErrorContains(t, err, "order_id=36", text)
	}

	elsewhere, err := admin.Elsewhere(t.Context(), db, admin.JobQuery{Statuses: []string{"buried"}, Search: "order", Cause: "an old one"})
	require.NoError(t, err)
	assert.Equal(t, []string{"due", "delayed"}, elsewhere)
	elsewhere, err = admin.Elsewhere(t.Context(), db, admin.JobQuery{Statuses: []string{"pending"}, Due: true, Search: "order"})
	require.NoError(t, err)
	assert.Equal(t, []string{"delayed"}, elsewhere)

	name, err := admin.FullHandlerName(t.Context(), db, "syncorder")
	require.NoError(t, err)
	assert.Equal(t, `Shop\Jobs\SyncOrder`, name)
	env.Add(`Other\SyncOrder`, `{}`)
	_, err = admin.FullHandlerName(t.Context(), db, "SyncOrder")
	require.ErrorContains(t, err, `Other\SyncOrder, Shop\Jobs\SyncOrder`)
}
