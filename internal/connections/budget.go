package connections

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	renewInterval = 5 * time.Second
	// logSilence keeps a share that wavers from filling the log.
	logSilence = time.Minute
)

// Budget keeps a worker within the database's caps, as other workers and the site's load come and go.
type Budget struct {
	Demand
	DB *database.DB
	// PHP is nil for a worker without it. Workers returns the fleet.
	PHP     *bridge.Pool
	Workers func(context.Context) ([]fleet.Member, error)
	Log     *slog.Logger

	// share is the one in force.
	share Share
	// caps are as last read, with what others hold as their use.
	caps      []Cap
	toldSlots int
	toldAt    time.Time
}

// Check returns the share that the worker would get, or why it would refuse to start. It applies nothing.
func (b *Budget) Check(ctx context.Context) (Share, error) {
	share, err := b.measure(ctx)
	return share, cmp.Or(err, b.refusal(b.caps))
}

func (b *Budget) measure(ctx context.Context) (Share, error) {
	before := b.mostHeldByPHP()
	caps, err := readCaps(ctx, b.DB)
	if err != nil {
		return Share{}, err
	}
	// Ours are taken to hold their most. If they hold less, the share grows only into what is really free.
	ours := max(before, b.mostHeldByPHP())
	for i := range caps {
		caps[i].Used = max(caps[i].Used-ours, 0)
	}
	b.caps = caps

	members, err := b.Workers(ctx)
	host, _ := os.Hostname() // as the fleet has it
	var peers []Demand
	for _, m := range members {
		peer := Demand{Slots: m.Slots}
		if m.Abilities == nil || m.Abilities.PHP {
			peer.PerProcess = max(b.PerProcess, 1)
		}
		if m.Alive && (m.Host != host || m.PID != os.Getpid()) {
			peers = append(peers, peer)
		}
	}
	return b.shareUnderAll(caps, peers), err
}

func (b *Budget) mostHeldByPHP() int {
	if b.PHP == nil {
		return 0
	}
	return b.PerProcess * b.PHP.Connected()
}

// Start applies the first share. It returns how many slots the PHP jobs could have with the database to themselves.
func (b *Budget) Start(ctx context.Context) (mostSlots int, err error) {
	first, err := b.measure(ctx)
	if err != nil && ctx.Err() == nil {
		// A proxy may not answer such questions.
		b.Log.Warn("this worker may exceed the database's caps on connections", "error", err)
		first = b.shareUnder(Cap{Most: beyondAnyCap}, nil)
	}
	if err := cmp.Or(ctx.Err(), b.refusal(b.caps)); err != nil {
		return 0, err
	}
	b.toldSlots = b.Slots
	b.apply(first)
	b.Log.Debug("took a share of the database's connections", "connections", first.Opens(), "php_processes", first.processes, "php_slots", first.phpSlots)
	mostSlots = b.Slots
	for _, limit := range b.caps {
		limit.Used = 0
		mostSlots = min(mostSlots, b.shareUnder(limit, nil).phpSlots)
	}
	return mostSlots, nil
}

// Follow renews the share until ctx ends, and tells limitPHP of its [Budget.PHPSlots].
func (b *Budget) Follow(ctx context.Context, limitPHP func(slots, extra int)) {
	for timing.Sleep(ctx, renewInterval) {
		if b.DB.HandlersHaveConnected() {
			b.forHandlers = 1
		}
		timed, cancel := context.WithTimeout(ctx, renewInterval)
		if next, err := b.measure(timed); err == nil {
			b.apply(next)
			limitPHP(b.PHPSlots())
		} else {
			b.Log.Debug("cannot renew the share of connections", "error", err) // the claiming reports an outage
		}
		cancel()
	}
}

// PHPSlots returns how many slots the share leaves to PHP, and for how many beyond them it has processes. It is not to be called beside Follow.
func (b *Budget) PHPSlots() (slots, extra int) {
	return b.share.phpSlots, b.share.processes - b.share.phpSlots
}

func (b *Budget) apply(next Share) {
	b.DB.LimitConnections(next.connections)
	b.DB.LimitHandlers(next.handlerConnections())
	if b.PHP != nil {
		b.PHP.SetMost(next.processes)
	}
	b.share = next

	isNews := next.phpSlots != b.toldSlots || (b.toldAt.IsZero() && !next.IsEnough())
	if !isNews || time.Since(b.toldAt) < logSilence {
		return
	}
	b.toldSlots, b.toldAt = next.phpSlots, time.Now()
	if next.IsEnough() {
		b.Log.Info("the database has connections for all slots again")
	} else {
		b.Log.Warn(next.String() + "; " + next.Fix())
	}
}

// Cap is a server's bound on connections.
type Cap struct {
	// Setting names it for people.
	Setting    string
	Used, Most int
}

// readCaps returns the server's bound on connections, and then the user's if it has one. Their use leaves out this DB's own.
func readCaps(ctx context.Context, db *database.DB) ([]Cap, error) {
	before := db.OpenConnections()
	server, user := Cap{Setting: "max_connections"}, Cap{Setting: "the user's max_user_connections"}
	// The session's value is the account's own, if it has one.
	err := db.Pool().QueryRowContext(ctx, `SELECT @@max_connections, @@max_user_connections`).Scan(&server.Most, &user.Most)
	if err == nil {
		err = db.Pool().QueryRowContext(ctx, `SHOW GLOBAL STATUS LIKE 'Threads_connected'`).Scan(new(string), &server.Used)
	}
	if err == nil && user.Most > 0 {
		err = db.Pool().GetContext(ctx, &user.Used, `SELECT COUNT(*) FROM information_schema.processlist WHERE user = SUBSTRING_INDEX(USER(), '@', 1)`)
	}
	own := max(before, db.OpenConnections())
	server.Used, user.Used = max(server.Used-own, 0), max(user.Used-own, 0)
	return slices.DeleteFunc([]Cap{server, user}, func(c Cap) bool { return c.Most <= 0 }), database.Wrap(err, "read the caps on connections")
}
