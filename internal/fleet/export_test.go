package fleet

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/engine"
)

// Age moves the first beat into the past, and makes the next one due.
func (m *Membership) Age(by time.Duration) {
	m.since, m.last = m.since.Add(-by), time.Now().Add(-engine.HeartbeatInterval/2)
}
