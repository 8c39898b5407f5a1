package worker

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// troubleInterval is how often a problem that lasts is logged again.
const troubleInterval = 30 * time.Second

// troubles logs problems that are met over and over, such as a database that is down, without flooding the log.
type troubles struct {
	log *slog.Logger
	// count includes the reports that were not logged.
	count atomic.Int64

	mu       sync.Mutex
	loggedAt map[string]time.Time
}

func newTroubles(log *slog.Logger) *troubles {
	return &troubles{log: log, loggedAt: map[string]time.Time{}}
}

func (t *troubles) report(problem string, cause error) {
	t.count.Add(1)
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.loggedAt[problem]) >= troubleInterval {
		t.loggedAt[problem] = time.Now()
		t.log.Error(problem, "error", cause)
	}
}

// resolve says that a problem is over, if it was logged.
func (t *troubles) resolve(problem, news string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, logged := t.loggedAt[problem]; logged {
		delete(t.loggedAt, problem)
		t.log.Info(news)
	}
}

const databaseTrouble = "the database keeps failing; finished jobs are kept until it is back"

// noteDatabase is silent about the first few tries, since a deadlock or a dropped connection is routine.
func (t *troubles) noteDatabase(err error, nextWait time.Duration) {
	if nextWait > 200*time.Millisecond {
		t.report(databaseTrouble, err)
	}
}
