package audit

import (
	"maps"
	"slices"
)

// checkSpells requires that the fleet soon leaves an API alone that refuses, and that a job which was given a time keeps to it.
func (a *auditor) checkSpells() {
	for _, spell := range a.Spells {
		refused := map[string]int{}
		for _, job := range a.Jobs {
			runs := a.runsOf[job.ID]
			for i, run := range runs {
				if !job.Calls || run.Outcome != Failed || run.Start < spell.From || run.End >= spell.To {
					continue
				}
				if refused[job.Handler]++; !spell.IsTold || i+1 == len(runs) {
					continue
				}
				if next := runs[i+1]; next.Start < spell.To && !a.resultMayBeLost(run, next.Start) && !a.adrift(next, next.Start) {
					a.violate("retry after", job.ID, "it was told to wait until %s, and ran again at %s", spell.To, next.Start)
				}
			}
		}
		for _, handler := range slices.Sorted(maps.Keys(refused)) {
			if a.Refusals += refused[handler]; refused[handler] > a.MostRefused {
				a.violate("outage", 0, "%s called %d times while the API refused, from %s to %s", handler, refused[handler], spell.From, spell.To)
			}
		}
	}
}
