package app

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

const (
	rationInterval = 5 * time.Second
	// rationSilence keeps a ration that wavers from filling the log.
	rationSilence = time.Minute
)

// rationing keeps a worker within the database's caps, as other workers and the site's load come and go.
type rationing struct {
	claimant
	conn *connection
	// php is nil for a worker without it. store has the worker's own connections, and liveWorkers returns the fleet.
	php         processBound
	store       *wpdb.Store
	liveWorkers func(context.Context) ([]rows.Member, error)
	// caps are as last read, with what others hold as their use.
	caps []rows.Cap
	// phpSlots is how many PHP jobs may run at once.
	phpSlots atomic.Int64

	toldSlots int
	toldAt    time.Time
}

// processBound is a site's pool, or all of a network's together.
type processBound interface {
	SetMost(processes int)
	Connected() int
}

func (conn *connection) newRationing(slots int) *rationing {
	r := &rationing{conn: conn, claimant: claimant{slots: slots, idle: idleProcesses}, toldSlots: slots}
	if r.store, r.liveWorkers = conn.store, wpdb.NewExaminer(conn.db).LiveWorkers; conn.pool != nil {
		r.php = conn.pool
	}
	if conn.hasSite {
		r.perProcess = 1 // WordPress's
	}
	if conn.info.PluginVersion != "" || conn.info.PluginInactive {
		r.perProcess++
	}
	return r
}

// newNetworkRationing takes every site to have the plugin, and the other workers of the whole network for its peers.
func (conn *connection) newNetworkRationing(slots int, db *wpdb.Network, php processBound) *rationing {
	return &rationing{
		conn: conn, claimant: claimant{slots: slots, perProcess: pageConnections, idle: network.SpareSites}, toldSlots: slots,
		php: php, store: db.Roll, liveWorkers: db.Workers,
	}
}

func (r *rationing) measure(ctx context.Context) (ration, error) {
	examiner := wpdb.NewExaminer(r.conn.db)
	before := r.mostHeldByPHP()
	caps, err := examiner.Caps(ctx)
	if err != nil {
		return ration{}, err
	}
	// Ours are taken to hold their most. If they hold less, the ration grows only into what is really free.
	ours := max(before, r.mostHeldByPHP())
	for i := range caps {
		caps[i].Used = max(caps[i].Used-ours, 0)
	}
	r.caps = caps

	members, err := r.liveWorkers(ctx)
	host, _ := os.Hostname() // as the fleet has it
	var peers []claimant
	for _, m := range members {
		peer := claimant{slots: m.Slots}
		if m.Abilities == nil || m.Abilities.PHP {
			peer.perProcess = max(r.perProcess, 1)
		}
		if m.Alive && (m.Host != host || m.PID != os.Getpid()) {
			peers = append(peers, peer)
		}
	}
	return r.rationUnderAll(caps, peers), err
}

func (r *rationing) mostHeldByPHP() int {
	if r.php == nil {
		return 0
	}
	return r.perProcess * r.php.Connected()
}

// start applies the first ration. It returns how many slots the PHP jobs could have with the database to themselves.
func (r *rationing) start(ctx context.Context) (mostSlots int, err error) {
	first, err := r.measure(ctx)
	if err != nil && ctx.Err() == nil {
		// A proxy may not answer such questions.
		r.conn.log.Warn("this worker may exceed the database's caps on connections", "error", err)
		first = r.rationUnder(rows.Cap{Most: beyondAnyCap}, nil)
	}
	if err := cmp.Or(ctx.Err(), r.refusal(r.caps)); err != nil {
		return 0, err
	}
	r.apply(first)
	mostSlots = r.slots
	for _, limit := range r.caps {
		limit.Used = 0
		mostSlots = min(mostSlots, r.rationUnder(limit, nil).phpSlots)
	}
	return mostSlots, nil
}

// follow renews the ration until ctx ends.
func (r *rationing) follow(ctx context.Context) {
	for {
		select {
		case <-time.After(rationInterval):
		case <-ctx.Done():
			return
		}
		if r.store.HandlersHaveConnected() {
			r.forHandlers = 1
		}
		timed, cancel := context.WithTimeout(ctx, rationInterval)
		if next, err := r.measure(timed); err == nil { // the claiming reports an outage
			r.apply(next)
		}
		cancel()
	}
}

func (r *rationing) apply(next ration) {
	r.store.LimitConnections(next.connections)
	r.store.LimitHandlers(next.handlerConnections())
	if r.php != nil {
		r.php.SetMost(next.processes)
	}
	r.phpSlots.Store(int64(next.phpSlots))

	isNews := next.phpSlots != r.toldSlots || (r.toldAt.IsZero() && !next.isEnough())
	if !isNews || time.Since(r.toldAt) < rationSilence {
		return
	}
	r.toldSlots, r.toldAt = next.phpSlots, time.Now()
	if next.isEnough() {
		r.conn.log.Info("the database has connections for all slots again")
	} else {
		r.conn.log.Warn(next.String() + "; " + next.fix())
	}
}
