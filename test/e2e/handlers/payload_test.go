package handlers

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func nested(open, core, shut string, depth int) string {
	return strings.Repeat(open, depth) + core + strings.Repeat(shut, depth)
}

func serialized(text string) string {
	return fmt.Sprintf(`s:%d:"%s";`, len(text), text)
}

// payloadCase has its JSON as PHP encodes it, so that a handler of either kind can hash what it got.
type payloadCase struct{ name, json, serialized string }

func TestPayloadsArriveWhole(t *testing.T) {
	t.Parallel()
	assertArriveWhole(t, []payloadCase{
		{"key order", `{"z":1,"10":2,"a":3,"2":4}`, `a:4:{s:1:"z";i:1;i:10;i:2;s:1:"a";i:3;i:2;i:4;}`},
		{
			"64-bit integers", `[9223372036854775807,-9223372036854775807,9007199254740993]`,
			`a:3:{i:0;i:9223372036854775807;i:1;i:-9223372036854775807;i:2;i:9007199254740993;}`,
		},
		{"backslashes", `["C:\\xampp\\new \\x41 \\'\n"]`, "a:1:{i:0;" + serialized(`C:\xampp\new \x41 \'`+"\n") + "}"},
		{
			"scripts", `{"\u043a":"\u65e5\u672c \u05e9 \ud83d\ude00 \u0000"}`,
			"a:1:{" + serialized("к") + serialized("日本 ש 😀 \x00") + "}",
		},
		{"an object", `{"post":{"id":7}}`, `a:1:{s:4:"post";O:7:"WP_Post":1:{s:2:"id";i:7;}}`},
		{"no arguments", `[]`, `N;`},
		{"depth 512", nested("[", "1", "]", 512), nested("a:1:{i:0;", "i:1;", "}", 512)},
		{"reserved keys", `{"a":1}`, `a:2:{s:17:"__queuety_runtime";a:0:{}s:1:"a";i:1;}`},
	})
}

func TestPayloadOfSeveralMegabytesArrivesWhole(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	const lines = 300_000
	assertArriveWhole(t, []payloadCase{{
		"several megabytes", `["` + strings.Repeat(`a line \\ of text\n`, lines) + `"]`,
		"a:1:{i:0;" + serialized(strings.Repeat("a line \\ of text\n", lines)) + "}",
	}})
}

func assertArriveWhole(t *testing.T, cases []payloadCase) {
	t.Helper()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		for _, c := range cases {
			env.Add(k.digest, c.json)
			env.Add(k.digest, c.serialized)
		}

		env.MustRun("flush", "--workers=1")

		marks := env.Trace()
		require.Len(t, marks, 2*len(cases))
		for i, c := range cases {
			want := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(c.json)))
			assert.Equal(t, want, string(marks[2*i].Data), "%s, as JSON", c.name)
			assert.Equal(t, want, string(marks[2*i+1].Data), "%s, serialized", c.name)
		}
	})
}

func TestUnreadablePayloadIsBuriedUnrunAndUnchanged(t *testing.T) {
	t.Parallel()
	causes := map[string]string{
		`{"tag":`:                          "unreadable JSON payload: at byte",
		`["\ud800"]`:                       "unreadable JSON payload: at byte",
		`"text"`:                           "a bare scalar",
		`i:5;`:                             "a bare scalar",
		`a:1:{i:0;s:2:"search-replaced";}`: "the 2 bytes declared",
		`a:2000000000:{}`:                  "unreadable PHP-serialized payload",
		nested("[", "", "]", 513):          "512 levels",
	}
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		payloads := map[int64]string{}
		for payload := range causes {
			payloads[env.Add(k.act, payload)] = payload
		}
		env.Add(k.act, "")
		env.Add(k.act, "null")

		env.MustRun("flush", "--workers=1")

		assert.Len(t, env.Trace(), 2, "only the empty payloads run")
		assert.Equal(t, 2, env.Count("completed"))
		for id, payload := range payloads {
			assert.Contains(t, burialOf(t, env, id).message, causes[payload])
			assert.Equal(t, []string{"buried"}, env.Events(id))
			assert.Equal(t, payload, env.Job(id).Payload)
		}
	})
}
