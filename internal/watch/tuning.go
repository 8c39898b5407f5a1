package watch

import "time"

const (
	// Interval is how often a watcher is to be ticked.
	Interval = time.Second
	// settle is how long the code must stay as it is before a copy counts as finished. It is two ticks, less their jitter.
	settle = 2*Interval - Interval/10
	// longestDeploy is how long jobs wait at most for that.
	longestDeploy = time.Minute
)

// Each change adds to a path's unrest. Above mostUnrest it is taken for one that the site itself keeps writing.
const (
	mostUnrest = 15
	// copyUnrest is for what a slow copy does too: a file grows, a folder gains files. It is also for links and options.
	copyUnrest    = 1
	rewriteUnrest = 3
	dataUnrest    = mostUnrest
	// Unrest is forgotten after so long without a change: soon for code, which a developer may save again and again.
	codeMemory = 30 * time.Second
	dataMemory = 10 * time.Minute
	// A restless path has come to rest once it has been still for restlessPauses of its longest pauses.
	restlessPauses = 3
)
