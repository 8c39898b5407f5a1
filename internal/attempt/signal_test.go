package attempt

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestReadResponse(t *testing.T) {
	t.Parallel()
	const day = 86400
	for _, c := range []struct {
		status  int
		headers string
		kind    SignalKind
		seconds float64
	}{
		{200, "Retry-After: 30|X-RateLimit-Remaining: 0|X-RateLimit-Reset: 30", Fine, 0},
		{500, "Retry-After: 30", Fine, 0},
		{403, "", Fine, 0},
		{403, "Retry-After: ", Fine, 0},
		{403, "X-RateLimit-Remaining: 4999|X-RateLimit-Reset: 1500000060", Fine, 0},
		{403, "X-RateLimit-Remaining: 0", Fine, 0},
		{403, `RateLimit: "day";r=01;t=30`, Fine, 0},
		{502, "", Down, 0},
		{503, "RateLimit-Remaining: 7|RateLimit-Reset: 30", Down, 0},
		{504, "", Down, 0},

		{429, "", Stop, 0},
		{429, "Retry-After: 30", Stop, 30},
		{503, "Retry-After: Fri, 14 Jul 2017 02:41:00 GMT", Stop, 60},
		{503, "Retry-After: Friday, 14-Jul-17 02:41:00 GMT", Stop, 60},
		{503, "Retry-After: Fri Jul 14 02:41:00 2017", Stop, 60},
		{429, "Retry-After: 2017-07-14T04:41:00+02:00", Stop, 60},
		{403, "Retry-After: 30", Stop, 30},
		{403, "x-ratelimit-remaining: 0|x-ratelimit-reset: 1500000060", Stop, 60},
		{429, `RateLimit: "second";r=0;t=1, "minute"; t=40; r=0|RateLimit: "day";r=900;t=8000`, Stop, 40},
		{429, "RateLimit-Reset: 30", Stop, 30},
		{429, "retry-after-ms: 1500|Retry-After: 2", Stop, 1.5},

		{429, "Retry-After: 30|X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1500003600", Stop, 30},
		{429, "X-RateLimit-Remaining: 4999|X-RateLimit-Reset: 1500003600", Stop, 0},
		{429, "Retry-After: soon|RateLimit-Reset: 30", Stop, 30},
		{429, "X-RateLimit-Reset: 1500000060500", Stop, 60.5},
		{429, "X-RateLimit-Reset: 60", Stop, 60},
		{429, "X-RateLimit-Reset: 1499999000", Stop, 1},
		{429, "X-RateLimit-Remaining: 0,0|X-RateLimit-Reset: 60,60", Stop, 60},
		{429, "Retry-After: 1500000060", Stop, 60},
		{429, "Retry-After: Thu, 01 Jan 1970 00:00:00 GMT", Stop, 1},
		{429, "Retry-After: Fri, 31 Dec 9999 23:59:59 GMT", Stop, day},
		{429, "Retry-After: 0", Stop, 1},
		{429, "Retry-After: 0.25", Stop, 0.25},
		{429, "Retry-After: 99999999999999999999", Stop, day},
		{429, "retry-after-ms: 99999999999999999999", Stop, day},
		{429, "Retry-After: -5", Stop, 0},
		{429, "Retry-After: NaN", Stop, 0},
		{429, "Retry-After: 5|Retry-After: 50|Retry-After: 7", Stop, 50},
		{429, "Retry-After: 5, Fri, 14 Jul 2017 02:41:00 GMT,7", Stop, 60},
	} {
		header := http.Header{"Date": {time.Unix(1_500_000_000, 0).UTC().Format(http.TimeFormat)}}
		for line := range strings.SplitSeq(c.headers, "|") {
			name, value, _ := strings.Cut(line, ": ")
			header.Add(name, value)
		}
		want := Signal{Kind: c.kind, Delay: time.Duration(c.seconds * float64(time.Second)), Status: c.status, Host: "api.test"}
		assert.Equal(t, want, ReadResponse("api.test", c.status, header), c)
	}
}

func TestTroubleIsWhatEachHostSaidLast(t *testing.T) {
	t.Parallel()
	var trouble Trouble
	stop := Signal{Kind: Stop, Host: "a", Delay: time.Minute}
	for _, signal := range []Signal{stop, Unreachable("b"), {Host: "c"}, {Host: "a", IsDeferred: true}} {
		trouble.Note(signal)
	}
	assert.Equal(t, stop, trouble.Worst())
	trouble.Note(Signal{Host: "a"})
	assert.Equal(t, Unreachable("b"), trouble.Worst())
	trouble.Note(Signal{Host: "b", Status: http.StatusInternalServerError})
	trouble.Note(Signal{Kind: Down, Host: "d", IsDeferred: true})
	assert.Zero(t, trouble.Worst())
}
