package app

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"
	"time"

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
	// caps are as last read, with what others hold as their use.
	caps []rows.Cap
	// phpSlots is how many PHP jobs may run at once.
	phpSlots atomic.Int64

	toldSlots int
	toldAt    time.Time
}

func (conn *connection) newRationing(slots int) *rationing {
	r := &rationing{conn: conn, claimant: claimant{slots: slots}, toldSlots: slots}
	if conn.hasSite {
		r.perProcess = 1 // WordPress's
	}
	if conn.info.PluginVersion != "" {
		r.perProcess++
	}
	return r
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

	members, err := examiner.LiveWorkers(ctx)
	host, _ := os.Hostname() // as the fleet has it
	var peers []claimant
	for _, m := range members {
		peer := claimant{slots: m.Slots}
		if m.Abilities == nil || m.Abilities.PHP {
			peer.perProcess = max(r.perProcess, 1)
		}
		if m.Host != host || m.PID != os.Getpid() {
			peers = append(peers, peer)
		}
	}
	return r.rationUnderAll(caps, peers), err
}

func (r *rationing) mostHeldByPHP() int {
	if r.conn.pool == nil {
		return 0
	}
	return r.perProcess * r.conn.pool.Connected()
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
		timed, cancel := context.WithTimeout(ctx, rationInterval)
		if next, err := r.measure(timed); err == nil { // the claiming reports an outage
			r.apply(next)
		}
		cancel()
	}
}

func (r *rationing) apply(next ration) {
	r.conn.store.LimitConnections(next.connections)
	if r.conn.pool != nil {
		r.conn.pool.SetMost(next.processes)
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
