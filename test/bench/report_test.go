package main

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func atSeconds(seconds ...float64) (times []time.Time) {
	for _, s := range seconds {
		times = append(times, time.UnixMilli(int64(1000*s)))
	}
	return times
}

func TestStatistics(t *testing.T) {
	t.Parallel()
	assert.Equal(t, 3, worstWindow(atSeconds(0, 9, 11, 12, 30), 10*time.Second), "the window slides")
	assert.Equal(t, 1, worstWindow(atSeconds(0, 10), 10*time.Second), "a place is free after exactly a window")
	assert.InDelta(t, 75, percentUsed(atSeconds(0, 0, 4, 4, 8), limit{2, 3 * time.Second}), 1e-9)
	assert.InDelta(t, 0.75, rateBetween(atSeconds(0, 1.5, 3, 4), time.Second, atSeconds(2)[0], 2*time.Second), 1e-9)
	assert.InDelta(t, 9, percentile99([]float64{9, 1, 2}), 0)
	assert.InDelta(t, 3, median([]float64{9, 1, 2, 4}), 0)
}

func TestTableJudgesTheCombinedRounds(t *testing.T) {
	t.Parallel()
	round := func(rate, starts float64) []figure {
		return []figure{
			{work: "rate", ours: rate, unit: jobsPerSecond, against: "SQL", theirs: 10_000, target: ratioAtLeast(0.75)},
			{work: "window", ours: starts, target: atMost(20), worst: true},
			{work: "no plugin", ours: 5, target: ratioAtLeast(100)},
			{work: "wait", ours: 12.34, unit: "ms", against: "the plugin", theirs: math.Inf(1), target: under(250)},
		}
	}
	assert.Equal(t, `| Work | Ours | Against | Ratio | Target | Result |
|---|--:|---|--:|---|---|
| rate | 8,000 jobs/s | SQL: 10,000 jobs/s | 80% | 75% or more | met |
| window | 21 |  |  | 20 or less | **missed** |
| no plugin | 5 |  |  | 100 times or more | skipped |
| wait | 12.3 ms | the plugin: did not start |  | under 250 | met |
`, formatTable(combine([][]figure{round(100, 20), round(9000, 21), round(8000, 20)})))
}

func TestArguments(t *testing.T) {
	t.Parallel()
	chosen, err := parseArguments([]string{"php", "--repeat=3", "go"})
	require.NoError(t, err)
	require.Len(t, chosen.sections, 2)
	assert.Equal(t, "go", chosen.sections[1].name)
	assert.Equal(t, 3, chosen.repeat)

	for arg, want := range map[string]string{"pph": `no section "pph"`, "--repeat=0": "1 or more", "--engine=pg": "mariadb or mysql"} {
		_, err := parseArguments([]string{arg})
		require.ErrorContains(t, err, want)
	}
}
