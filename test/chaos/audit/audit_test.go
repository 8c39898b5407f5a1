package audit

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func run(job int64, worker int, start, end time.Duration, outcome Outcome) Run {
	return Run{Job: job, Worker: worker, PID: 100 + worker, Start: start * time.Second, End: end * time.Second, Outcome: outcome}
}

// sound is a run without fault or violation, in which each limit is just reached.
func sound() *Evidence {
	e := &Evidence{
		Jobs: []Job{
			{ID: 1, Batch: 1},
			{ID: 2, Batch: 1, FailedPermanently: true, MaxAttempts: 2},
			{ID: 3, Parent: 1},
			{ID: 4, Limited: true, Handler: "a"},
			{ID: 5, Limited: true, Handler: "a"},
			{ID: 6, Limited: true, Handler: "b"},
			{ID: 7, Grouped: true},
			{ID: 8, Grouped: true},
			{ID: 9, MaxAttempts: 1},
		},
		Runs: []Run{
			run(1, 1, 0, 1, Succeeded), run(2, 1, 0, 1, Failed), run(2, 2, 2, 3, Failed), run(3, 2, 1, 2, Succeeded),
			run(4, 1, 10, 11, Succeeded), run(5, 2, 15, 16, Succeeded), run(6, 2, 10, 11, Succeeded),
			run(7, 1, 10, 20, Succeeded), run(8, 2, 20, 30, Succeeded), run(9, 1, 10, 30, Succeeded),
		},
		Rows:      map[int64]Row{},
		Batches:   map[int64]Batch{1: {Failed: 1, FailedIDs: []int64{2}, Finished: true}},
		Leftovers: map[string]int{"worker_claims": 0},
		Rate:      Rate{Max: 1, Window: 5 * time.Second}, GroupLimit: 1,
	}
	for _, job := range e.Jobs {
		e.Rows[job.ID] = Row{Status: "completed", Attempts: 1, Started: 1, Completed: 1}
	}
	e.Rows[2] = Row{Status: "buried", Attempts: 2, Started: 2, Buried: 1}
	return e
}

// change alters the evidence.
type change func(*Evidence)

func row(job int64, r Row) change {
	return func(e *Evidence) { e.Rows[job] = r }
}

func buried(job int64, cause string) change {
	return row(job, Row{Status: "buried", Attempts: 1, Started: 1, Buried: 1, Error: cause})
}

func batch(b Batch) change {
	return func(e *Evidence) { e.Batches[1] = b }
}

// instead replaces the runs of a job.
func instead(runs ...Run) change {
	return func(e *Evidence) {
		e.Runs = append(slices.DeleteFunc(e.Runs, func(r Run) bool { return r.Job == runs[0].Job }), runs...)
	}
}

func away(worker int, from, to time.Duration) change {
	return func(e *Evidence) {
		e.Absences = []Absence{{Worker: worker, From: from * time.Second, To: to * time.Second}}
	}
}

func killed(worker int, at time.Duration) change {
	return func(e *Evidence) { e.Deaths = map[int]time.Duration{worker: at * time.Second} }
}

func killedPHP(pid int) change {
	return func(e *Evidence) { e.KilledPHP = map[int]bool{pid: true} }
}

// deferring gives a job deferred work, and replaces its runs.
func deferring(runs ...Run) change {
	return func(e *Evidence) {
		e.Jobs[runs[0].Job-1].Defers = true
		instead(runs...)(e)
	}
}

func (r Run) deferredAt(at time.Duration) Run {
	r.Deferred = at * time.Second
	return r
}

func TestRules(t *testing.T) {
	t.Parallel()
	const phpDied, stale = "The PHP process died (signal: killed)", "Stale: worker died without completing."
	overlap := instead(run(9, 1, 10, 40, Failed), run(9, 2, 25, 45, Succeeded))
	repeat := instead(run(9, 1, 10, 11, Succeeded), run(9, 2, 25, 26, Succeeded))
	tooSoon := instead(run(5, 2, 14, 15, Succeeded))
	crowded := instead(run(8, 2, 19, 30, Succeeded))
	first, second := run(9, 1, 10, 11, Succeeded), run(9, 2, 25, 26, Succeeded)
	alsoLast := func(e *Evidence) { e.Jobs[7].MaxAttempts = 1 }

	for name, c := range map[string]struct {
		changes []change
		// broken lists the rules, and tolerated the repeats, overlaps, burials and reruns.
		broken    string
		tolerated [4]int
	}{
		"sound": {},

		"row gone":              {changes: []change{func(e *Evidence) { delete(e.Rows, 9) }}, broken: "lost"},
		"left pending":          {changes: []change{row(9, Row{Status: "pending"})}, broken: "lost"},
		"left processing":       {changes: []change{row(9, Row{Status: "processing", Attempts: 1})}, broken: "lost"},
		"completed unrun":       {changes: []change{instead(run(9, 1, 1, 2, Unfinished))}, broken: "lost"},
		"buried early":          {changes: []change{buried(2, "failed as planned")}, broken: "lost"},
		"buried without fault":  {changes: []change{buried(9, stale)}, broken: "lost"},
		"buried by other fault": {changes: []change{buried(9, phpDied), killed(1, 20)}, broken: "lost"},
		"buried with its PHP":   {changes: []change{buried(9, phpDied), killedPHP(101)}, tolerated: [4]int{2: 1}},
		"buried with a worker":  {changes: []change{buried(9, stale), killed(1, 20)}, tolerated: [4]int{2: 1}},
		"buried while away":     {changes: []change{buried(9, stale), away(1, 20, 40)}, tolerated: [4]int{2: 1}},
		"two buried by a death": {changes: []change{alsoLast, buried(8, stale), buried(9, stale), killed(1, 20)}, broken: "lost", tolerated: [4]int{2: 1}},

		"two completed rows":   {changes: []change{row(9, Row{Status: "completed", Completed: 2})}, broken: "logs"},
		"no completed row":     {changes: []change{row(9, Row{Status: "completed"})}, broken: "logs"},
		"completed and buried": {changes: []change{row(9, Row{Status: "completed", Completed: 1, Buried: 1})}, broken: "logs"},
		"attempt never begun":  {changes: []change{row(9, Row{Status: "completed", Completed: 1, Attempts: 2, Started: 1})}, broken: "attempts"},

		"overlap":                  {changes: []change{overlap}, broken: "overlap"},
		"overlap with the dead":    {changes: []change{overlap, killed(1, 12)}, broken: "overlap"},
		"overlap, briefly away":    {changes: []change{overlap, away(1, 24, 29), func(e *Evidence) { e.Runs[9].End = 30 * time.Second }}, broken: "overlap"},
		"overlap, another away":    {changes: []change{overlap, away(3, 12, 35)}, broken: "overlap"},
		"overlap before leaving":   {changes: []change{overlap, away(1, 26, 45)}, broken: "overlap"},
		"overlap long after":       {changes: []change{overlap, away(1, 12, 27)}, broken: "overlap"},
		"overlap while away":       {changes: []change{overlap, away(1, 12, 35)}, tolerated: [4]int{1: 1}},
		"overlap of a late thawer": {changes: []change{instead(run(9, 1, 20, 40, Succeeded), run(9, 2, 25, 26, Unfinished)), away(2, 5, 25)}, tolerated: [4]int{1, 1}},

		"repeat":                {changes: []change{repeat}, broken: "repeat"},
		"repeat before a death": {changes: []change{repeat, killed(1, 30)}, broken: "repeat"},
		"repeat, another died":  {changes: []change{repeat, killed(3, 12)}, broken: "repeat"},
		"repeat, briefly away":  {changes: []change{repeat, away(1, 11, 13)}, broken: "repeat"},
		"repeat after a death":  {changes: []change{repeat, killed(1, 12)}, tolerated: [4]int{1}},
		"repeat after PHP died": {changes: []change{repeat, killedPHP(101)}, tolerated: [4]int{0: 1, 3: 1}},
		"repeat while away":     {changes: []change{repeat, away(1, 11, 30)}, tolerated: [4]int{1}},

		"deferred work done":                 {changes: []change{deferring(first.deferredAt(12))}},
		"deferred work skipped":              {changes: []change{deferring(first)}, broken: "deferred"},
		"deferred work killed":               {changes: []change{deferring(first), killedPHP(101)}, broken: "deferred"},
		"deferred work skipped while away":   {changes: []change{deferring(first), away(1, 5, 20)}, broken: "deferred"},
		"deferred work done by a rerun":      {changes: []change{deferring(first, second.deferredAt(27)), killedPHP(101)}, tolerated: [4]int{0: 1, 3: 1}},
		"deferred work of an earlier run":    {changes: []change{deferring(first.deferredAt(12), second), killed(1, 13)}, broken: "deferred", tolerated: [4]int{1}},
		"deferred work before a late thawer": {changes: []change{deferring(first.deferredAt(12), second), away(2, 5, 25)}, tolerated: [4]int{1}},
		"deferred work of a buried job":      {changes: []change{deferring(first), buried(9, phpDied), killedPHP(101)}, tolerated: [4]int{2: 1}},

		"rerun of a job cut short": {changes: []change{deferring(run(9, 1, 10, 11, Unfinished), second.deferredAt(27)), killedPHP(101)}, tolerated: [4]int{1}},
		"rerun, another PHP died":  {changes: []change{deferring(first, second.deferredAt(27)), killedPHP(103)}, broken: "repeat"},
		"rerun refunded":           {changes: []change{repeat, killedPHP(101), row(9, Row{Status: "completed", Attempts: 1, Started: 2, Completed: 1})}, tolerated: [4]int{0: 1, 3: 1}},
		"buried by the next job":   {changes: []change{deferring(run(9, 1, 5, 6, Succeeded)), buried(9, phpDied), killedPHP(101)}, broken: "lost"},

		"child before parent":        {changes: []change{instead(run(3, 2, 0, 1, Succeeded))}, broken: "dependency"},
		"child after deferred work":  {changes: []change{deferring(run(1, 1, 0, 1, Succeeded).deferredAt(1))}},
		"child before deferred work": {changes: []change{deferring(run(1, 1, 0, 1, Succeeded).deferredAt(2))}, broken: "dependency"},
		"child before a rerun": {
			changes: []change{deferring(run(1, 1, 0, 1, Succeeded), run(1, 2, 3, 4, Succeeded).deferredAt(5)), killedPHP(101)},
			broken:  "dependency", tolerated: [4]int{0: 1, 3: 1},
		},

		"batch still pending": {changes: []change{batch(Batch{Pending: 1, Failed: 1, FailedIDs: []int64{2}, Finished: true})}, broken: "batch"},
		"batch counts twice":  {changes: []change{batch(Batch{Failed: 2, FailedIDs: []int64{2}, Finished: true})}, broken: "batch"},
		"batch blames other":  {changes: []change{batch(Batch{Failed: 1, FailedIDs: []int64{1}, Finished: true})}, broken: "batch"},
		"batch unfinished":    {changes: []change{batch(Batch{Failed: 1, FailedIDs: []int64{2}})}, broken: "batch"},

		"rate exceeded":          {changes: []change{tooSoon}, broken: "rate limit"},
		"rate, start when away":  {changes: []change{tooSoon, away(2, 0, 14)}},
		"rate, failure is free":  {changes: []change{instead(run(5, 2, 11, 12, Failed), run(5, 2, 15, 16, Succeeded))}},
		"group exceeded":         {changes: []change{crowded}, broken: "group limit"},
		"group, holder is away":  {changes: []change{crowded, away(1, 5, 20)}},
		"group, holder returned": {changes: []change{deferring(run(7, 1, 10, 20, Succeeded).deferredAt(25))}},

		"claim left": {changes: []change{func(e *Evidence) { e.Leftovers["worker_claims"] = 1 }}, broken: "leftovers"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			evidence := sound()
			for _, apply := range c.changes {
				apply(evidence)
			}
			verdict := Check(evidence)

			var broken []string
			for _, violation := range verdict.Violations {
				broken = append(broken, violation.Rule)
			}
			assert.Equal(t, c.broken, strings.Join(broken, ", "), verdict.Violations)
			counts := [4]int{verdict.Repeats, verdict.Overlaps, verdict.Burials, verdict.Reruns}
			assert.Equal(t, c.tolerated, counts)
		})
	}
}

func TestRecordsBecomeRuns(t *testing.T) {
	t.Parallel()
	runs, err := ReadRuns(strings.NewReader(`unfinished 7 2 102 12000000 12000000
unfinished 7 1 101 11000000 11000000
unfinished 7 1 101 11000000 13000000
succeeded 7 2 102 12000000 14000000
deferred 7 2 102 12000000 15000000
`), time.Unix(10, 0))
	require.NoError(t, err)
	assert.Equal(t, []Run{run(7, 1, 1, 3, Unfinished), run(7, 2, 2, 4, Succeeded).deferredAt(5)}, runs)

	for _, malformed := range []string{"succeeded 7 2 102 12", "vanished 7 2 102 12 14", "failed 7 2 x 12 14"} {
		_, err := ReadRuns(strings.NewReader(malformed), time.Time{})
		assert.ErrorContains(t, err, "malformed")
	}
}

func TestGrowth(t *testing.T) {
	t.Parallel()
	violations := CheckGrowth([]Series{
		{Name: "warming up", Samples: []float64{1, 50, 50, 50, 50, 50, 50, 50, 50, 50}},
		{Name: "a spike", Samples: []float64{5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 90, 5}},
		{Name: "within its slack", Slack: 8, Samples: []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}},
		{Name: "one sample", Samples: []float64{3}},
		{Name: "a leak", Slack: 2, Samples: []float64{10, 11, 12, 13, 14, 15, 16, 17, 18, 19}},
	})
	assert.Equal(t, []Violation{{Rule: "growth", Detail: "a leak went from 12 to 19"}}, violations)
}

func TestQuotaCountsTheUnitsOfEveryRunUntilAWindowAfterItsEnd(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		window     time.Duration
		key        int
		violations int
	}{{7, 0, 0}, {8, 0, 1}, {8, 1, 0}} {
		e := sound()
		e.Quota = []Rate{{Max: 4, Window: c.window * time.Second}}
		e.Jobs[1].Units, e.Jobs[3].Units, e.Jobs[3].Key = 2, 3, c.key
		assert.Len(t, Check(e).Violations, c.violations, c)
	}
}

func TestQuotaIsHeldUntilAWindowAfterTheDeferredWork(t *testing.T) {
	t.Parallel()
	for at, violations := range map[time.Duration]int{12: 0, 13: 1} {
		e := sound()
		e.Quota = []Rate{{Max: 1, Window: 3 * time.Second}}
		e.Jobs[3].Units, e.Jobs[4].Units = 1, 1
		deferring(run(4, 1, 10, 11, Succeeded).deferredAt(at))(e)
		assert.Len(t, Check(e).Violations, violations, at)
	}
}

func TestSpells(t *testing.T) {
	t.Parallel()
	refused := run(9, 1, 10, 11, Failed)
	early := instead(refused, run(9, 2, 19, 20, Succeeded))
	twice := instead(refused, run(9, 1, 12, 13, Failed), run(9, 2, 20, 21, Succeeded))
	down := func(e *Evidence) { e.Spells[0].IsTold = false }
	for name, c := range map[string]struct {
		changes []change
		broken  []string
	}{
		"waits":                      {changes: []change{instead(refused, run(9, 2, 20, 21, Succeeded))}},
		"comes back early":           {changes: []change{early}, broken: []string{"retry after"}},
		"early after a death":        {changes: []change{early, killed(1, 12)}},
		"early, and was not told":    {changes: []change{early, down}},
		"calls too often":            {changes: []change{twice, down}, broken: []string{"outage"}},
		"spends its attempt on that": {changes: []change{instead(refused), buried(9, "the API refused")}, broken: []string{"lost"}},
	} {
		e := sound()
		e.Jobs[8].Calls, e.Spells, e.MostRefused = true, []Spell{{From: 10 * time.Second, To: 20 * time.Second, IsTold: true}}, 1
		for _, apply := range c.changes {
			apply(e)
		}
		var broken []string
		for _, violation := range Check(e).Violations {
			broken = append(broken, violation.Rule)
		}
		assert.Equal(t, c.broken, broken, name)
	}
}
