package engine

import "time"

const (
	// HeartbeatInterval is how often a source is asked to keep its claims alive.
	HeartbeatInterval = 2 * time.Second
	// claimPatience is how long the other sources wait for one's claim. Claims side by side may count on the same idle slot.
	claimPatience = 200 * time.Millisecond
	// closeTimeout is how long the sources get for their last results, so that a stop ends even if they cannot.
	closeTimeout = 3 * time.Second
	// leavePoll is how often a set that is leaving looks whether its tasks have finished.
	leavePoll = 5 * time.Millisecond
)

// Sharing the slots between sources.
const (
	// slotPatience is when a source with work and nothing running is starved. It must leave, of 2 s, a second to see the work and a network's two boots.
	slotPatience = 250 * time.Millisecond
	// ExtraSlots are beyond the worker's number: one for each of the two kinds of work that a third may keep out, and quietSlots.
	ExtraSlots = 2 + quietSlots
	// quietSlots are for the sites of a network that have used less than quietStint since they last had no work of that kind.
	quietSlots = 2
	quietStint = time.Second
	// slotKeeping is how long the slot of a task that has ended is kept for its source, which may need a moment to find the next.
	slotKeeping = 25 * time.Millisecond
	// longestCredit bounds the slot time that one may be owed, such as a source that never has work for more than one slot.
	longestCredit = time.Minute
)

// Prefetching claims tasks ahead of a free slot, which is what makes batches of quick ones.
// These bounds keep such a task from waiting here for long when another worker could run it.
const (
	// prefetchTime is the work that may wait for each slot that is running quick tasks.
	prefetchTime  = 50 * time.Millisecond
	prefetchTasks = 512
	prefetchBytes = 4 << 20
	// prefetchPatience is when waiting tasks are handed back, because those before them turned out slow.
	prefetchPatience = 250 * time.Millisecond
	// prefetchPerRun is how many tasks each run of a handler lets be prefetched, so that a hand-back stays small
	// where few runs said that it is quick. It is also how many runs a pace averages over.
	prefetchPerRun = 16
)
