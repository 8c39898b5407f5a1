package app

import (
	"fmt"
	"sort"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// claimant is a worker, as far as the database's caps on connections go.
type claimant struct {
	slots int
	// perProcess is the connections of one PHP process, and 0 for a worker without PHP.
	perProcess int
	// idle is how many more processes it may have where connections abound.
	idle int
	// forHandlers is the one connection that Go handlers keep under any cap, or 0 until they have made a query of their own.
	forHandlers int
}

func (w claimant) most() int {
	return rows.UsualConnections + w.forHandlers + w.perProcess*(w.slots+spareProcesses)
}

// least is what it takes to run one job at a time.
func (w claimant) least() int {
	return rows.FewestConnections + w.forHandlers + w.perProcess
}

// ration is what a cap leaves to a worker. work obeys it, and doctor reports it.
type ration struct {
	claimant
	// under is the cap, of which Used is what others hold. peers are the site's other workers.
	under rows.Cap
	peers []claimant
	// share may be below the claimant's least, which it gets all the same.
	share                            int
	connections, processes, phpSlots int
}

const (
	// pageConnections serve one page of the site: WordPress's, and the plugin's.
	pageConnections = 2
	beyondAnyCap    = 1 << 22
)

// siteRoom is the part of a cap that the workers leave alone.
func siteRoom(most int) int {
	return max(most/5, pageConnections)
}

func (w claimant) rationUnder(limit rows.Cap, peers []claimant) ration {
	room := siteRoom(limit.Most)
	forWorkers := max(limit.Most-room, 1)
	// An idle worker holds next to nothing, so peers count by what they may open.
	ours := min(w.most(), forWorkers)
	all := ours
	for _, peer := range peers {
		all += min(peer.most(), forWorkers)
	}
	// What others hold may be the site's, so half of its room stays free beyond that.
	unused := limit.Most - limit.Used - max(room/2, pageConnections)

	r := ration{
		claimant: w, under: limit, peers: peers, share: min(forWorkers*ours/all, unused),
		connections: rows.UsualConnections, processes: w.slots + spareProcesses, phpSlots: w.slots,
	}
	if w.perProcess > 0 {
		r.processes += min(max(r.share-w.most(), 0)/w.perProcess, w.idle)
	}
	if r.share < w.most() {
		r.connections = rows.FewestConnections
		if w.perProcess > 0 {
			r.processes = min(max((r.share-r.connections-w.forHandlers)/w.perProcess, 1), r.processes)
			r.phpSlots = min(max(r.processes-1, 1), w.slots) // one spare, where there were three
		}
	}
	return r
}

// rationUnderAll returns that of the tightest cap.
func (w claimant) rationUnderAll(caps []rows.Cap, peers []claimant) (tightest ration) {
	for i, limit := range caps {
		if r := w.rationUnder(limit, peers); i == 0 || r.share < tightest.share {
			tightest = r
		}
	}
	return tightest
}

func (r ration) opens() int {
	return r.connections + r.forHandlers + r.perProcess*r.processes
}

// handlerConnections is what Go handlers' own queries get: what the share leaves over, up to one for each slot.
func (r ration) handlerConnections() int {
	return max(min(r.forHandlers+r.share-r.opens(), r.slots), 1)
}

func (r ration) isEnough() bool {
	return r.phpSlots == r.slots && r.share >= r.least()
}

// String says why the ration is not enough.
func (r ration) String() string {
	text := fmt.Sprintf("%s is %d, of which %d are kept for the site and others hold %d", r.under.Setting, r.under.Most, siteRoom(r.under.Most), r.under.Used)
	if len(r.peers) > 0 {
		text += fmt.Sprintf(", and %s a share", counted(len(r.peers), "other worker has", "other workers have"))
	}
	if r.perProcess > 0 {
		text += fmt.Sprintf("; that leaves %d of %s for PHP jobs", r.phpSlots, counted(r.slots, "slot", "slots"))
	}
	if r.share < r.least() {
		text += fmt.Sprintf("; the %d connections that a worker needs at the least may crowd the site", r.least())
	}
	return text
}

func (r ration) fix() string {
	raised := r.under
	enough := sort.Search(beyondAnyCap, func(most int) bool {
		raised.Most = most
		return r.rationUnder(raised, r.peers).isEnough()
	})
	fix := fmt.Sprintf("raise %s to %d or more", r.under.Setting, enough)
	if r.share >= r.least() {
		fix += fmt.Sprintf(", or give --workers=%d", r.phpSlots)
	}
	return fix
}

// refusal is an error if a cap could never hold the worker beside the site. What others hold may pass, and does not count.
func (w claimant) refusal(caps []rows.Cap) error {
	for _, limit := range caps {
		if limit.Most-siteRoom(limit.Most) < w.least() {
			return fmt.Errorf("%s is %d, but a worker needs %d connections and the site %d; set it to %d or more",
				limit.Setting, limit.Most, w.least(), pageConnections, w.least()+pageConnections)
		}
	}
	return nil
}
