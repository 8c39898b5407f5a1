package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// faultKind names a fault in the report.
type faultKind string

const (
	killWorker      faultKind = "worker killed"
	freezeWorker    faultKind = "worker frozen"
	freezeFamily    faultKind = "worker frozen with its PHP"
	killPHP         faultKind = "PHP process killed"
	killWorkingPHP  faultKind = "PHP killed at work"
	killEndingPHP   faultKind = "PHP killed in its shutdown work"
	killParentPHP   faultKind = "PHP parent killed"
	cutConnections  faultKind = "connections cut"
	refuseWorker    faultKind = "connections refused"
	silenceNetwork  faultKind = "network silent"
	loseCommitReply faultKind = "commit reply lost"
	crashDatabase   faultKind = "database crashed"
)

// fault is an entry of the schedule.
type fault struct {
	kind       faultKind
	at, length time.Duration
	seat       int
	// choice picks among PHP processes.
	choice int
}

// card is a fault whose length, in seconds, is yet to be drawn.
type card struct {
	kind        faultKind
	least, most float64
}

// Heavy faults can cost a worker its claims. An absence may end just before the others act, as they do, or well after.
var heavyCards = []card{
	{killWorker, 0, 3},
	{killWorker, 0, 3},
	{freezeWorker, 11, 20},
	{freezeFamily, 11, 20},
	{refuseWorker, 11, 20},
	{silenceNetwork, 11, 20},
	{crashDatabase, 0, 8},
}

// Light faults must cost it none. Few are absences, since only a worker that has been steady for a while judges others.
var lightCards = slices.Concat(
	[]card{{kind: killPHP}, {kind: killWorkingPHP}, {kind: killEndingPHP}, {kind: killParentPHP}},
	slices.Repeat([]card{{kind: cutConnections}, {kind: loseCommitReply}, {kind: loseCommitReply}}, 4),
	[]card{{freezeWorker, 0.2, 2}, {freezeFamily, 0.2, 2}, {refuseWorker, 0.2, 2}, {silenceNetwork, 0.2, 2}})

// rest lets a worker report between two absences, which would otherwise add up to a long one.
const rest = 3 * time.Second

// newSchedule returns the faults that begin within span, in order. No two meet in one worker.
func newSchedule(seed uint64, span time.Duration) []fault {
	d := dealer{random: rand.New(rand.NewPCG(seed, 2))}
	d.deal(heavyCards, span, 6, 13)
	d.deal(lightCards, span, 0.2, 1.2)
	slices.SortStableFunc(d.faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	return d.faults
}

type dealer struct {
	random *rand.Rand
	faults []fault
}

// deal goes through shuffled decks, so that even a short run has most kinds of fault.
func (d *dealer) deal(cards []card, span time.Duration, leastGap, mostGap float64) {
	var deck []card
	for at := d.seconds(1, 3); at < span; at += d.seconds(leastGap, mostGap) {
		if len(deck) == 0 {
			deck = slices.Clone(cards)
			d.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		f := fault{kind: deck[0].kind, at: at, length: d.seconds(deck[0].least, deck[0].most), choice: d.random.IntN(1000)}
		for _, f.seat = range d.random.Perm(fleetSize) {
			if !slices.ContainsFunc(d.faults, f.meets) {
				d.faults, deck = append(d.faults, f), deck[1:]
				break
			}
		}
	}
}

func (d *dealer) seconds(least, most float64) time.Duration {
	return time.Duration((least + d.random.Float64()*(most-least)) * float64(time.Second)).Round(time.Millisecond)
}

func (f fault) meets(other fault) bool {
	if f.kind == crashDatabase || other.kind == crashDatabase {
		return false
	}
	return f.seat == other.seat && f.at < other.over() && other.at < f.over()
}

func (f fault) over() time.Duration {
	if f.length == 0 {
		return f.at
	}
	return f.at + f.length + rest
}
