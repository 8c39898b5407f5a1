package bridge

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// readAll reads replies as far as the first error.
func readAll(from io.Reader) (replies []reply, err error) {
	lines := newReplyReader(from)
	for {
		rep, err := readReply(lines)
		if err != nil {
			return replies, err
		}
		replies = append(replies, rep)
	}
}

func FuzzReadReply(f *testing.F) {
	for _, seed := range []string{
		`{"site":{"table_prefix":"wp_"},"boot_limits":{"mail":[10,60]},"secret":"s"}`,
		`{"alive":true,"spent":false,"memory":41943040}`,
		`{"description":{"max_attempts":3,"timeout":0,"backoff":[1,"2",-3,1e99],"rate_limit":["5",60],"defaults":{"cost_units":2}}}`,
		`{"description":{"timeout":9223372036854775807,"backoff":[],"rate_limit":[0,{}]}}`,
		`{"declared":{"backoff":"linear","rate_limit":[1,1e300]}}` + "\n" + `{"note":null,"memory_kb":12}`,
		`{"question":{}}` + "\n" + `{"failure":{"class":"E","message":"\ud800\u0000","trace":"#0"},"retained":true}`,
		`{"died":{"message":"cut sh`,
		`{"memory":1e30}`, `{}{}`, `[]`, `null`, "\xff", "",
	} {
		f.Add([]byte(seed + "\n"))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		replies, err := readAll(bytes.NewReader(stream))
		require.True(t, errors.Is(err, io.EOF) || errors.Is(err, errProtocol), "the process knows no other error: %v", err)

		trickled, _ := readAll(iotest.OneByteReader(bytes.NewReader(stream)))
		require.Equal(t, replies, trickled, "a pipe may deliver a reply in pieces")

		for _, rep := range replies {
			for _, d := range []*description{rep.Description, rep.Declared} {
				if d != nil {
					requireUsable(t, d.settings())
				}
			}
		}
	})
}

func requireUsable(t *testing.T, settings policy.Settings) {
	t.Helper()
	require.GreaterOrEqual(t, settings.Timeout, policy.NoTimeout)
	for _, attempt := range []int{1, 2, 255} {
		require.GreaterOrEqual(t, settings.Backoff.Delay(attempt, "").Seconds(), 0.0)
	}
	if limit := settings.RateLimit; !limit.IsZero() && limit.Malformed == "" {
		require.Positive(t, limit.Max)
		require.Positive(t, limit.Window)
		require.LessOrEqual(t, limit.Window, policy.LongestWindow)
	}
}

func TestReadReplyTellsTheEndFromGarbage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rest string
		want error
	}{
		"the end":       {"", io.EOF},
		"not JSON":      {"Warning: oops\n", errProtocol},
		"a wrong type":  {`{"failure":"oops"}` + "\n", errProtocol},
		"too long":      {`{"note":"` + strings.Repeat("x", longestReply) + `"}` + "\n", errProtocol},
		"an empty line": {"\n", errProtocol},
	} {
		replies, err := readAll(strings.NewReader(`{"count":2}` + "\n" + c.rest))
		assert.Equal(t, []reply{{Count: 2}}, replies, name)
		assert.ErrorIs(t, err, c.want, name)
	}
}
