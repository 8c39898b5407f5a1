package cron

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// markHook is the event by which the schedule shows which of the workers' writes it has. It is never due.
const markHook = "queuety_worker_cron_taken"

// ErrUnreadable says that the option is damaged as a whole, as after a search and replace that kept the lengths of its strings.
var ErrUnreadable = errors.New("the option cron is damaged, so WordPress finds no event in it")

// Event is an entry of WP-Cron's schedule.
type Event struct {
	Hook string
	// At is in Unix seconds. Key tells apart the events of a hook that have the same time.
	At  int64
	Key string
	// Recurrence is the name of its schedule, such as "hourly", or empty. Interval is how long that was when it was scheduled.
	Recurrence string
	Interval   time.Duration
	// Arguments are PHP-serialized.
	Arguments []byte
}

// ReadSchedule returns the events in a site's table of options, in the order of time. It needs no PHP, and steps over what is no event.
func ReadSchedule(ctx context.Context, db *database.DB, optionsTable string) ([]Event, error) {
	var stored []byte
	err := db.Pool().GetContext(ctx, &stored, `SELECT (SELECT option_value FROM `+database.QuoteName(optionsTable)+` WHERE option_name = 'cron')`)
	if err != nil {
		return nil, database.Wrap(err, "read %s", optionsTable)
	}
	return parseSchedule(stored)
}

func parseSchedule(stored []byte) (events []Event, err error) {
	s := &serialized{rest: bytes.TrimSpace(stored)}
	if !s.has("a:") {
		return nil, nil
	}
	s.each(func(timeKey []byte) {
		at, err := strconv.ParseInt(string(timeKey), 10, 64)
		if err != nil {
			s.skip(0)
			return
		}
		s.each(func(hookKey []byte) {
			hook := string(hookKey)
			s.each(func(key []byte) {
				if event := parseEvent(s); event.Arguments != nil && hook != markHook && hook != "" {
					event.Hook, event.At, event.Key = hook, at, string(key)
					events = append(events, event)
				}
			})
		})
	})
	if s.isBroken {
		return nil, ErrUnreadable
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return events, nil
}

// parseEvent leaves the Arguments nil unless they are an array, without which WordPress cannot fire it.
func parseEvent(s *serialized) (event Event) {
	s.each(func(field []byte) {
		switch {
		case string(field) == "schedule":
			event.Recurrence = string(s.scalar())
		case string(field) == "interval":
			seconds, _ := strconv.ParseFloat(string(s.scalar()), 64)
			event.Interval = time.Duration(seconds) * time.Second
		case string(field) == "args" && s.has("a:"):
			event.Arguments = s.raw()
		default:
			s.skip(0)
		}
	})
	return event
}
