package hooks

import "time"

const (
	// lookInterval is how soon work is noticed, and how soon what has failed is tried again.
	lookInterval = time.Second
	// A claim takes about claimWork of a line's runs, and no more than mostRuns, which spreads the cost of its two transactions.
	claimWork = 600 * time.Millisecond
	mostRuns  = 200
	// claimLife is how long a claim starts runs, so that a new rule is obeyed within a second and other lines get the slot.
	claimLife = 900 * time.Millisecond
	// writeInterval is how soon the history shows a run.
	writeInterval = 250 * time.Millisecond
	// patience bounds a claim's transaction, and what a release can add to a stop.
	patience = 5 * time.Second
	// lateAfter is when a run has its wait explained. Schedulers keep whole seconds.
	lateAfter = 3 * time.Second
	// longestBrokenDeploy bounds the hold for a missing plugin, which may be gone for good,
	// and for a file that does not parse, which may belong to a release that has been replaced.
	longestBrokenDeploy = 5 * time.Minute
)
