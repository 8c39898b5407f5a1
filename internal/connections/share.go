// Package connections divides the database's caps on connections between the site and its workers.
package connections

import (
	"fmt"
	"sort"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// Demand is the connections that a worker would like to open.
type Demand struct {
	Slots int
	// PerProcess is the connections of one PHP process, and 0 for a worker without PHP.
	PerProcess int
	// Idle is how many more processes it may have where connections abound.
	Idle int
	// forHandlers is the one connection that Go handlers keep under any cap, or 0 until they have made a query of their own.
	forHandlers int
}

func (d Demand) most() int {
	return database.UsualConnections + d.forHandlers + d.PerProcess*(d.Slots+spareProcesses)
}

// least is what it takes to run one job at a time.
func (d Demand) least() int {
	return database.FewestConnections + d.forHandlers + d.PerProcess
}

// Share is what a cap leaves to a worker. work obeys it, and doctor reports it.
type Share struct {
	Demand
	// Cap is the cap, of which Used is what others hold. peers are the site's other workers.
	Cap   Cap
	peers []Demand
	// allowed may be below the demand's least, which it gets all the same.
	allowed                          int
	connections, processes, phpSlots int
}

const (
	// spareProcesses may be started beyond the slots, for the engine's extra slots, and so that schedules, deadlines and descriptions need not wait for a job.
	spareProcesses = 3
	// IdleProcesses more may be, where connections abound, so that handlers whose jobs alternate each keep their process.
	IdleProcesses = 20
	// PerPage connections serve one page of the site: WordPress's, and the plugin's.
	PerPage      = 2
	beyondAnyCap = 1 << 22
)

// siteRoom is the part of a cap that the workers leave alone.
func siteRoom(most int) int {
	return max(most/5, PerPage)
}

func (d Demand) shareUnder(limit Cap, peers []Demand) Share {
	room := siteRoom(limit.Most)
	forWorkers := max(limit.Most-room, 1)
	// An idle worker holds next to nothing, so peers count by what they may open.
	ours := min(d.most(), forWorkers)
	all := ours
	for _, peer := range peers {
		all += min(peer.most(), forWorkers)
	}
	// What others hold may be the site's, so half of its room stays free beyond that.
	unused := limit.Most - limit.Used - max(room/2, PerPage)

	s := Share{
		Demand: d, Cap: limit, peers: peers, allowed: min(forWorkers*ours/all, unused),
		connections: database.UsualConnections, processes: d.Slots + spareProcesses, phpSlots: d.Slots,
	}
	if d.PerProcess > 0 {
		s.processes += min(max(s.allowed-d.most(), 0)/d.PerProcess, d.Idle)
	}
	if s.allowed < d.most() {
		s.connections = database.FewestConnections
		if d.PerProcess > 0 {
			s.processes = min(max((s.allowed-s.connections-d.forHandlers)/d.PerProcess, 1), s.processes)
			s.phpSlots = min(max(s.processes-1, 1), d.Slots) // one spare, where there were three
		}
	}
	return s
}

// shareUnderAll returns that of the tightest cap.
func (d Demand) shareUnderAll(caps []Cap, peers []Demand) (tightest Share) {
	for i, limit := range caps {
		if s := d.shareUnder(limit, peers); i == 0 || s.allowed < tightest.allowed {
			tightest = s
		}
	}
	return tightest
}

// Opens is the most connections that the worker opens within its share.
func (s Share) Opens() int {
	return s.connections + s.forHandlers + s.PerProcess*s.processes
}

// handlerConnections is what Go handlers' own queries get: what the share leaves over, up to one for each slot.
func (s Share) handlerConnections() int {
	return max(min(s.forHandlers+s.allowed-s.Opens(), s.Slots), 1)
}

// IsEnough reports that all slots can be used.
func (s Share) IsEnough() bool {
	return s.phpSlots == s.Slots && s.allowed >= s.least()
}

// String says why the share is not enough.
func (s Share) String() string {
	text := fmt.Sprintf("%s is %d, of which %d are kept for the site and others hold %d", s.Cap.Setting, s.Cap.Most, siteRoom(s.Cap.Most), s.Cap.Used)
	if len(s.peers) > 0 {
		text += fmt.Sprintf(", and %s a share", words.Count(len(s.peers), "other worker has", "other workers have"))
	}
	if s.PerProcess > 0 {
		text += fmt.Sprintf("; that leaves %d of %s for PHP jobs", s.phpSlots, words.Count(s.Slots, "slot", "slots"))
	}
	if s.allowed < s.least() {
		text += fmt.Sprintf("; the %d connections that a worker needs at the least may crowd the site", s.least())
	}
	return text
}

// Fix says how to make the share enough.
func (s Share) Fix() string {
	raised := s.Cap
	enough := sort.Search(beyondAnyCap, func(most int) bool {
		raised.Most = most
		return s.shareUnder(raised, s.peers).IsEnough()
	})
	fix := fmt.Sprintf("raise %s to %d or more", s.Cap.Setting, enough)
	if s.allowed >= s.least() {
		fix += fmt.Sprintf(", or give --workers=%d", s.phpSlots)
	}
	return fix
}

// refusal is an error if a cap could never hold the worker beside the site. What others hold may pass, and does not count.
func (d Demand) refusal(caps []Cap) error {
	for _, limit := range caps {
		if limit.Most-siteRoom(limit.Most) < d.least() {
			return advice.With(fmt.Errorf("%s is %d, but a worker needs %d connections and the site %d", limit.Setting, limit.Most, d.least(), PerPage),
				fmt.Sprintf("set it to %d or more", d.least()+PerPage))
		}
	}
	return nil
}
