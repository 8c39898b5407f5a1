package fleet

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Member is a worker, as it last reported.
type Member struct {
	Worker
	StartedAt time.Time // UTC
	// Silence is the time since its last report. It is Alive while that is less than Grace.
	Silence time.Duration
	Alive   bool
	// Abilities is nil for a worker that has not said what it can run.
	Abilities *Abilities
	// Jobs include the quick ones that it has claimed ahead of a free slot.
	Jobs []RunningJob
	// Returned are those that take no slot any more, and wait for the end of their PHP processes.
	Returned []RunningJob
}

// Serves reports whether the member is alive and works the queue.
func (m Member) Serves(queue string) bool {
	return m.Alive && rows.HasQueue(m.Queues, queue)
}

// Abilities is what a worker can run. Its JSON is a stored format.
type Abilities struct {
	PHP        bool     `json:"php"`
	GoHandlers []string `json:"go_handlers"`
	// OnlyQueue reports that it runs nothing but this site's jobs, so that its claims show all that it was doing.
	OnlyQueue bool `json:"only_queue,omitempty"`
	// Hooks has "event" and "action" if it runs those.
	Hooks map[string]HookAbility `json:"hooks,omitempty"`
	// Problem says which jobs it cannot run for now, and why.
	Problem string `json:"problem,omitempty"`
	// InMaintenance reports that the problem stops Go jobs too.
	InMaintenance bool `json:"in_maintenance,omitempty"`
	// IsStopping reports that it only finishes what it has.
	IsStopping      bool             `json:"stopping,omitempty"`
	MalformedLimits []MalformedLimit `json:"malformed_limits,omitempty"`
}

// MalformedLimit is a rate limit in a worker's code that makes no sense, and so holds all jobs of its handler.
type MalformedLimit struct {
	Handler string      `json:"handler"`
	Source  rows.Source `json:"source"`
	Text    string      `json:"text"`
}

// MalformedLimits returns those of the live members as rules, since only limits that make sense are stored.
func MalformedLimits(members []Member) (rules []rows.Rule) {
	for _, m := range members {
		if !m.Alive || m.Abilities == nil {
			continue
		}
		for _, limit := range m.Abilities.MalformedLimits {
			rules = append(rules, rows.Rule{Handler: limit.Handler, Source: limit.Source, Limit: policy.Limit{Malformed: limit.Text}})
		}
	}
	return rules
}

// HookAbility is how a worker runs events, or actions.
type HookAbility struct {
	// GroupPlaces is how many actions of a group the site lets run at once.
	GroupPlaces int `json:"group_places"`
	// Problem says why it cannot start any for now.
	Problem string `json:"problem,omitempty"`
}

// Problem is that of a live member's abilities.
func (m Member) Problem() string {
	if m.Abilities == nil || !m.Alive {
		return ""
	} else if m.Abilities.IsStopping {
		return "It is stopping, and starts nothing new."
	}
	return m.Abilities.Problem
}

// RunningJob is a job whose status is processing.
type RunningJob struct {
	ID      int64
	Handler string
	Queue   string
	Attempt int
	// For is the time since it was claimed.
	For time.Duration
}

// Live is empty where the worker's own tables are not to be had.
func Live(ctx context.Context, db *database.DB) ([]Member, error) {
	members, err := Members(ctx, db)
	if number := database.ErrorNumber(err); number == database.CodeNoTable || number == database.CodeTableDenied {
		return nil, nil
	}
	return slices.DeleteFunc(members, func(m Member) bool { return !m.Alive }), database.Wrap(err, "list the workers")
}

// abilitiesName is the name under which worker_state holds the abilities of the worker with this id.
const abilitiesName = `CONCAT('abilities:', id)`

// storeAbilities records what a worker can run, and forgets that of the workers that have left.
func storeAbilities(ctx context.Context, db *database.DB, workerID int64, encoded string) error {
	state := db.Table("worker_state")
	_, err := db.Pool().ExecContext(ctx, `INSERT INTO `+state+` (name, value) VALUES (CONCAT('abilities:', ?), ?)
		ON DUPLICATE KEY UPDATE value = ?`, workerID, encoded, encoded)
	// One row at a time, because a range would wait for the locks that other rows of this table stand for.
	var obsolete []string
	if err == nil {
		err = db.Pool().SelectContext(ctx, &obsolete, `SELECT name FROM `+state+` WHERE name LIKE 'abilities:%'
		AND name NOT IN (SELECT `+abilitiesName+` FROM `+db.Table("worker_workers")+`)`)
	}
	for _, name := range obsolete {
		if err == nil {
			_, err = db.Pool().ExecContext(ctx, `DELETE FROM `+state+` WHERE name = ?`, name)
		}
	}
	return database.Wrap(err, "record what this worker can run")
}

// Members returns the workers, oldest first, without their jobs.
func Members(ctx context.Context, db *database.DB) ([]Member, error) {
	return membersFrom(ctx, db, `state.value`, ` LEFT JOIN `+db.Table("worker_state")+` state ON state.name = `+abilitiesName)
}

// MembersWithoutAbilities is Members for a table of workers that has no state beside it, as a network's.
func MembersWithoutAbilities(ctx context.Context, db *database.DB) ([]Member, error) {
	return membersFrom(ctx, db, `NULL`, ``)
}

func membersFrom(ctx context.Context, db *database.DB, abilities, join string) (members []Member, err error) {
	query := `SELECT id, host, pid, queues, slots, started_at, TIMESTAMPDIFF(MICROSECOND, beat_at, UTC_TIMESTAMP(3)), ` + abilities + `
		FROM ` + db.Table("worker_workers") + join + ` ORDER BY started_at, host, pid`
	err = db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var m Member
		var queues string
		var micros int64
		var abilities []byte
		err := row.Scan(&m.ID, &m.Host, &m.PID, &queues, &m.Slots, &m.StartedAt, &micros, &abilities)
		if json.Unmarshal(abilities, &m.Abilities) != nil {
			m.Abilities = nil // missing or damaged
		}
		m.Queues = strings.FieldsFunc(queues, func(r rune) bool { return r == ',' })
		m.Silence = time.Duration(max(micros, 0)) * time.Microsecond
		m.Alive = m.Silence < Grace
		members = append(members, m)
		return err
	})
	return members, err
}
