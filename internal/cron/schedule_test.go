package cron

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func text(s string) string { return fmt.Sprintf(`s:%d:"%s";`, len(s), s) }

func array(keysAndValues ...string) string {
	return fmt.Sprintf("a:%d:{%s}", len(keysAndValues)/2, strings.Join(keysAndValues, ""))
}

func single(hook, arguments string) string {
	return array(text(hook), array(text("k"), array(text("schedule"), "b:0;", text("args"), arguments)))
}

func TestScheduleIsReadAroundWhatIsNoEvent(t *testing.T) {
	t.Parallel()
	odd := array("i:0;", text("\xff\";}"), "i:1;", `O:1:"A":1:{s:1:"a";r:2;}`, "i:2;", `C:1:"B":2:{}}}`, "i:3;", `E:3:"A:b";`, "i:4;", "d:INF;", "i:5;", "N;")
	stored := array(
		"i:9;", array(text("hourly"), array(text("k"), array(text("schedule"), text("hourly"), text("args"), "a:0:{}", text("interval"), "i:3600;"))),
		"i:1;", text("a string"),
		"i:2;", array(text("no events"), "b:0;", text("no entry"), array(text("k"), "N;")),
		"i:3;", array(text("no fields"), array(text("k"), array(text("nested"), "a:0:{}"))),
		text("4.5"), single("bad arguments", "N;"),
		text("never"), single("no time", "a:0:{}"),
		"i:0;", single("odd", odd),
		"i:4102444800;", array(text(markHook), array(text("k"), array(text("args"), "a:0:{}", text("number"), "i:7;"))),
		text("version"), "i:2;",
	)
	parsed, err := parseSchedule([]byte(stored))
	require.NoError(t, err)
	assert.EqualValues(t, 7, parsed.mark)
	for i := range parsed.events {
		parsed.events[i].id = 0
	}
	assert.Equal(t, []Event{
		{Hook: "odd", Key: "k", Arguments: []byte(odd)},
		{Hook: "bad arguments", At: 4, Key: "k", Arguments: []byte("N;")},
		{Hook: "hourly", At: 9, Key: "k", Recurrence: "hourly", Interval: time.Hour, Arguments: []byte("a:0:{}")},
	}, parsed.events)

	for length := len("a:"); length < len(stored); length++ {
		_, err := parseSchedule([]byte(stored[:length]))
		require.ErrorIs(t, err, ErrUnreadable, length)
	}
	for _, empty := range []string{"", "b:0;", "a:0:{}", "text"} {
		parsed, err := parseSchedule([]byte(empty))
		require.NoError(t, err)
		assert.Empty(t, parsed.events)
	}
}
