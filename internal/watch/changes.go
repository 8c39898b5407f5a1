package watch

import (
	"maps"
	"slices"
	"time"
)

// history is how one path or option has been changing.
type history struct {
	unrest       int
	changedAt    time.Time
	countedAt    time.Time
	longestPause time.Duration
	memory       time.Duration
	// owed is what has changed since the last reload, if anything has.
	owed string
}

func (h *history) isRestless() bool {
	return h.unrest > mostUnrest
}

// changes tells a deploy, which ends, from a site that keeps writing, and says when to reload. It touches no file.
type changes struct {
	histories map[string]*history
	// movedAt is when something that is not restless last changed, and quietAt when no deploy was last under way.
	movedAt, quietAt time.Time
}

// note records a change under a key. With nothing in what it asks for no reload, and only shows that a copy goes on.
func (c *changes) note(key, what string, unrest int, now time.Time) {
	h := c.histories[key]
	if h == nil {
		h = &history{changedAt: now, memory: codeMemory}
		c.histories[key] = h
	}
	if unrest == dataUnrest {
		h.memory = dataMemory
	}
	// Neither more looks nor more files under one key make for more unrest.
	if now.Sub(h.countedAt) > Interval/2 {
		h.unrest, h.countedAt = h.unrest+unrest, now
	}
	h.longestPause, h.changedAt = max(h.longestPause, now.Sub(h.changedAt), Interval), now
	if what != "" {
		h.owed = what
	}
	if !h.isRestless() {
		c.movedAt = now
	}
}

// underWay returns what the deploy has changed so far, if there is one.
func (c *changes) underWay() []string {
	return c.owed(func(h *history) bool { return !h.isRestless() })
}

func (c *changes) owed(counts func(*history) bool) (changed []string) {
	for _, h := range c.histories {
		if h.owed != "" && counts(h) {
			changed = append(changed, h.owed)
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

// takeDue returns what has changed, if it is time to reload.
func (c *changes) takeDue(now time.Time) (changed []string) {
	if c.quietAt.IsZero() || len(c.underWay()) == 0 {
		c.quietAt = now
	}
	if now.Sub(c.quietAt) > longestDeploy {
		// The site may be writing so many files in turn that none looks restless.
		changed, c.quietAt = c.underWay(), now
		for _, h := range c.histories {
			h.unrest, h.memory = mostUnrest+1, max(h.memory, 2*longestDeploy)
		}
	} else if now.Sub(c.movedAt) >= settle {
		changed = c.owed(func(h *history) bool {
			return !h.isRestless() || now.Sub(h.changedAt) >= min(restlessPauses*h.longestPause, h.memory)
		})
	}
	maps.DeleteFunc(c.histories, func(_ string, h *history) bool {
		if len(changed) > 0 {
			h.owed = ""
		}
		return h.owed == "" && now.Sub(h.changedAt) >= h.memory
	})
	return changed
}

// forgive takes back the reload that a key has asked for.
func (c *changes) forgive(key string) {
	if h := c.histories[key]; h != nil {
		h.owed = ""
	}
}
