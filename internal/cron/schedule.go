package cron

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// markHook is the event by which the schedule shows which of the workers' writes it has. It is never due.
const markHook = "queuety_worker_cron_taken"

// ErrUnreadable says that the lengths of the option's strings are wrong, as after a plain search and replace.
var ErrUnreadable = errors.New("the option cron is damaged, or is in a character set that only the site can read")

// Event is an entry of WP-Cron's schedule.
type Event struct {
	Hook string
	// At is in Unix seconds. Key tells apart the events of a hook that have the same time.
	At  int64
	Key string
	// Recurrence is the name of its schedule, such as "hourly", or empty. Interval is how long that was when it was scheduled.
	Recurrence string
	Interval   time.Duration
	// Arguments are PHP-serialized. They are an array, unless a plugin has erred.
	Arguments []byte

	id int64
}

// ReadSchedule returns the events in a site's table of options, in the order of time. It needs no PHP, and steps over what is no event.
func ReadSchedule(ctx context.Context, db *database.DB, optionsTable string) ([]Event, error) {
	var stored []byte
	err := db.Pool().GetContext(ctx, &stored, `SELECT (SELECT option_value FROM `+database.QuoteName(optionsTable)+` WHERE option_name = 'cron')`)
	if err != nil {
		return nil, database.Wrap(err, "read %s", optionsTable)
	}
	parsed, err := parseSchedule(stored)
	return parsed.events, err
}

// schedule is the option cron.
type schedule struct {
	events []Event
	// mark is the number of the last of the workers' writes that it includes.
	mark int64
}

func parseSchedule(stored []byte) (parsed schedule, err error) {
	s := &serialized{rest: bytes.TrimSpace(stored)}
	if !s.has("a:") {
		return parsed, nil
	}
	s.each(func(timeKey []byte) {
		seconds, fraction, _ := strings.Cut(string(timeKey), ".")
		at, err := strconv.ParseInt(seconds, 10, 64)
		if err != nil || strings.Trim(fraction, "0123456789") != "" {
			s.skip(0)
			return
		}
		s.each(func(hookKey []byte) {
			hook := string(hookKey)
			s.each(func(key []byte) {
				if event, number := parseEvent(s); hook == markHook {
					parsed.mark = max(parsed.mark, number)
				} else if event.Arguments != nil && hook != "" {
					event.Hook, event.At, event.Key, event.id = hook, at, string(key), eventID(timeKey, hookKey, key)
					parsed.events = append(parsed.events, event)
				}
			})
		})
	})
	if s.isBroken {
		return schedule{}, ErrUnreadable
	}
	slices.SortStableFunc(parsed.events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return parsed, nil
}

// parseEvent leaves the Arguments nil for what has none of an event's fields. Only the mark has a number.
func parseEvent(s *serialized) (event Event, number int64) {
	s.each(func(field []byte) {
		switch string(field) {
		case "schedule":
			if event.Recurrence = string(s.scalar()); event.Arguments == nil {
				event.Arguments = []byte("N;")
			}
		case "interval":
			seconds, _ := strconv.ParseFloat(string(s.scalar()), 64)
			event.Interval = time.Duration(seconds) * time.Second
		case "args":
			event.Arguments = s.raw()
		case "number":
			number, _ = strconv.ParseInt(string(s.scalar()), 10, 64)
		default:
			s.skip(0)
		}
	})
	return event, number
}

// eventID is that of bridge/php/CronEvents.php.
func eventID(path ...[]byte) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write(bytes.Join(path, []byte(" "))) // it never fails
	return int64(hash.Sum64() & (1<<52 - 1))
}

// UntilNext returns, without PHP, how long it is until a site has an event whose hook counts. It is zero if one is due.
func UntilNext(ctx context.Context, db *database.DB, optionsTable string, counts func(hook string) bool) (time.Duration, error) {
	events, err := ReadSchedule(ctx, db.Reserved(), optionsTable)
	if errors.Is(err, ErrUnreadable) {
		return 0, nil // PHP may make more of it
	}
	for _, event := range events {
		if counts(event.Hook) {
			return max(time.Until(time.Unix(event.At, 0)), 0), nil
		}
	}
	return timing.Forever, err
}
