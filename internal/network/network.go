// Package network serves all sites of a multisite network in one worker. It watches their tables without PHP,
// boots a site when it has work, has its sources join the worker, and lets it go when it is idle or its time slice is over.
package network

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// Config is a network, and how it is to be worked.
type Config struct {
	DB *Tables
	// Boot boots a site. Given what the site said before, it does so for work; given nil, only to ask it.
	Boot func(ctx context.Context, which ListedSite, known *site.Info) (*Booted, error)
	// Join is the worker's.
	Join          func(...engine.Source) (*engine.Set, error)
	InMaintenance func() bool
	GoHandlers    []string
	// ExtraSlots are those that the worker is allowed beyond its Slots.
	Slots, ExtraSlots int
	// Flush ends the work when no site has any that can run now.
	Flush bool
	Log   *slog.Logger
}

// Known is what it takes to watch a site without PHP.
type Known struct {
	Info site.Info
	// DB is nil where there is nothing to work, and Store where the plugin is not active.
	DB        *database.DB
	Store     *queue.Store
	WorkQuery WorkQuery
	// Hooks are those that the WorkQuery looks for.
	Hooks Hooks
}

// Booted is a site whose PHP is up.
type Booted struct {
	Known
	Sources []engine.Source
	Close   func()
}

// Network implements engine.Source. It has no tasks of its own.
type Network struct {
	Config
	self fleet.Worker
	// claiming ends when the worker begins to stop.
	claiming   context.Context
	background sync.WaitGroup
	// settingsBoots are those that only ask a site.
	settingsBoots, slowBoots semaphore
	reachesDatabase          atomic.Bool
	faults                   atomic.Int64

	mu     sync.Mutex
	sites  map[int64]*member
	places places
	// done and err are the end of a flush.
	done bool
	err  error
}

// member is a site of the network. Its fields are guarded by the network's mutex.
type member struct {
	ListedSite
	// known is from its last boot, and nil if that has failed with err.
	known *Known
	err   error
	// last has the tables of a failing site, for those who watch it.
	last *Known
	// settingsDueAt is when to boot it in order to ask it again. With the zero time, what is known is out of date.
	settingsDueAt time.Time
	// isBusy is set from the decision to boot it until it has been let go, and set while its sources are in the worker.
	isBusy bool
	set    *engine.Set
	isGone bool

	hasOrphans bool
	// lockedAt is since when the tables in which its work shows have been locked, if they are.
	lockedAt time.Time
	// blocked is work that was found to be worth no boot, and fruitless work for which a boot ran nothing.
	blocked, fruitless ignoredWork
	// lookAt is the earliest time to look into its due work again, however that changes.
	lookAt time.Time
	// isFresh reports that it has not been booted for work since it was asked. Its code may have other limits than the stored ones.
	isFresh bool
	rest    time.Duration

	// These belong to the task that has it to itself. used is its last [engine.Set.Used].
	// isFlooded reports that it has had to make way in the middle of a backlog.
	bootTime, used     time.Duration
	hasHung, isFlooded bool
}

// ignoredWork causes no boot for a while, unless it changes.
type ignoredWork struct {
	due   DueWork
	until time.Time
}

func (l ignoredWork) covers(due DueWork) bool {
	return l.due == due && time.Now().Before(l.until)
}

// New returns a network that reads nothing until it is started.
func New(config Config) *Network {
	return &Network{
		Config: config, self: fleet.ThisWorker(config.Slots, config.DB.queues),
		settingsBoots: make(semaphore, mostSettingsBoots), slowBoots: make(semaphore, mostSlowBoots),
		sites: map[int64]*member{}, places: places{free: config.Slots + config.ExtraSlots + SpareSites},
	}
}

// Start implements engine.Source.
func (n *Network) Start(claiming, _ context.Context, wake func()) error {
	n.claiming = claiming
	if err := n.DB.PrepareFleet(claiming); err != nil {
		return err
	}
	if err := n.list(claiming); err != nil {
		return err
	}
	n.background.Go(func() { n.DB.retryLocked(claiming) })
	n.background.Go(func() {
		n.watch()
		wake()
	})
	return n.Heartbeat(claiming)
}

// Claim implements engine.Source.
func (n *Network) Claim(func() engine.Room) (engine.Batch, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return engine.Batch{Wait: time.Hour, Done: n.done}, n.err
}

// Heartbeat implements engine.Source. Each booted site has its own too, which is the one that keeps its claims.
func (n *Network) Heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*engine.HeartbeatInterval)
	defer cancel()
	_, err := fleet.Beat(ctx, n.DB.Base, n.self)
	n.reachesDatabase.Store(err == nil)
	return nil
}

// Drain implements engine.Source. It waits for the sites that are coming or going; the worker stops the others.
func (n *Network) Drain(context.Context) {
	n.background.Wait()
}

// Close implements engine.Source.
func (n *Network) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = fleet.Leave(ctx, n.DB.Base, n.self.ID) // or else it is shown as dead
	return nil
}

// Reload has every site asked for its settings again.
func (n *Network) Reload() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, m := range n.sites {
		m.settingsDueAt, m.rest = time.Time{}, 0
	}
}

// State is what a site is doing.
type State string

// The states.
const (
	Starting State = "starting"
	Inactive State = "inactive"
	Failing  State = "failing"
	Idle     State = "idle"
	Waiting  State = "waiting"
	Working  State = "booted"
)

// Site is a site as it stands.
type Site struct {
	ListedSite
	State State
	// DB is nil unless the site has tables that can be read, and Store unless those are for jobs too. Err is why it is failing.
	DB    *database.DB
	Store *queue.Store
	Err   error
}

// Sites returns them by id. It may be called from any goroutine.
func (n *Network) Sites() (sites []Site) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for m := range maps.Values(n.sites) {
		s := Site{ListedSite: m.ListedSite, State: Idle, Err: m.err}
		if m.known != nil {
			s.DB, s.Store = m.known.DB, m.known.Store
		}
		switch {
		case m.err != nil:
			s.State = Failing
		case m.known == nil:
			s.State = Starting
		case m.set != nil:
			s.State = Working
		case n.places.isAwaitedBy(m):
			s.State = Waiting
		case s.DB == nil:
			s.State = Inactive
		}
		sites = append(sites, s)
	}
	slices.SortFunc(sites, func(a, b Site) int { return cmp.Compare(a.ID, b.ID) })
	return sites
}

// TablesOf returns a site's tables even if it does not boot: those of its last boot, or else those with the usual names.
// Both are nil where there is nothing to work, and the store where there are no jobs.
func (n *Network) TablesOf(ctx context.Context, id int64) (*database.DB, *queue.Store, error) {
	n.mu.Lock()
	m := n.sites[id]
	if m == nil {
		n.mu.Unlock()
		return nil, nil, nil
	}
	known, hasFailed := cmp.Or(m.known, m.last), m.err != nil
	n.mu.Unlock()
	if known != nil {
		return known.DB, known.Store, nil
	} else if !hasFailed {
		return nil, nil, nil
	}
	db := n.DB.Base.ForSite(n.DB.prefixOf(id), nil)
	if has, err := schema.HasQueuety(ctx, db); !has || err != nil {
		return db, nil, err
	}
	store, err := queue.NewStore(ctx, db, n.DB.queues)
	if err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		m.last = cmp.Or(m.last, &Known{DB: db, Store: store})
	}
	return db, store, err
}

// Vitals returns whether the last heartbeat arrived, and how often a site or the watching has failed.
func (n *Network) Vitals() (reachesDatabase bool, faults int64) {
	return n.reachesDatabase.Load(), n.faults.Load()
}
