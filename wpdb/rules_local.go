package wpdb

import (
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// localRules stand in for the table of limits where it may not be created. They reach this process only.
type localRules struct {
	mu    sync.Mutex
	rules map[rows.Rule]localRule // by handler and source
}

type localRule struct {
	rows.Rule
	savedAt time.Time
}

func (l *localRules) save(rule rows.Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rules == nil {
		l.rules = map[rows.Rule]localRule{}
	}
	l.rules[rows.Rule{Handler: rule.Handler, Source: rule.Source}] = localRule{rule, time.Now()}
}

func (l *localRules) list() (rules []rows.Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, held := range l.rules {
		rule := held.Rule
		if held.Lifetime > 0 {
			rule.Lifetime -= time.Since(held.savedAt)
		}
		if rule.Limit.Max == 0 || (held.Lifetime > 0 && rule.Lifetime <= 0) {
			delete(l.rules, key)
		} else {
			rules = append(rules, rule)
		}
	}
	return rules
}
