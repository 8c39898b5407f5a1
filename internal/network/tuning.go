package network

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
)

// Watching the sites that are not booted.
const (
	// lookInterval is how often all sites' tables are looked at for work. A flush looks more often, to end sooner.
	lookInterval      = time.Second
	flushLookInterval = 100 * time.Millisecond
	// One look in thoroughEvery is also for what other workers have left: callbacks, and the jobs of dead ones.
	thoroughEvery = 5
	// listInterval is how often the list of sites and their active plugins are read.
	listInterval = 10 * time.Second
	// blockedInterval is how often a site whose due jobs cannot run is looked into, unless a limit frees or a job comes sooner.
	// Where that takes long, it rests for restPerLook times as long.
	blockedInterval = 5 * time.Second
	restPerLook     = 20
	longestLookRest = 20 * time.Second
	// settingsMaxAge is when an idle site is booted to ask for its tables again, which a deploy may have renamed.
	settingsMaxAge = time.Hour
	// mostSettingsBoots is how many sites are booted at once only to ask them.
	mostSettingsBoots = 2
	// After slowBoot a boot lets the next one begin, unless mostSlowBoots have, each of which holds a PHP process. After hungBoot the log tells of it.
	slowBoot      = time.Second
	mostSlowBoots = 3
	hungBoot      = 5 * time.Second
	// A site that has failed, or was booted for work and ran nothing, rests for twice as long each time.
	firstRest   = 2 * time.Second
	longestRest = 2 * time.Minute
	// patience is how long the database may keep silent, and how long it may fail before a flush ends.
	patience = 30 * time.Second
)

// Time slices, when more sites have work than may be booted.
const (
	// SpareSites may be booted beyond the slots, the extra ones included. So some always run nothing, and can make way at once.
	SpareSites = 2
	// briefIdle is when a site with nothing to do makes way.
	briefIdle = 250 * time.Millisecond
	// A busy site makes way after slicePerBoot times as long as it took to boot, so that boots stay a small part of the work.
	slicePerBoot  = 10
	shortestSlice = 2 * time.Second
	longestSlice  = 15 * time.Second
	// leavePatience is how long a site stops claiming in order to leave. If its tasks take longer, it stays.
	leavePatience = time.Second
	// recoveryTime is what a booted site needs to judge a silent worker, and is not cut short.
	recoveryTime = fleet.Grace + 4*engine.HeartbeatInterval
	stayInterval = 50 * time.Millisecond
)
