package jobs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func nestedJSONLists(depth int) string {
	return strings.Repeat("[", depth) + strings.Repeat("]", depth)
}

func nestedSerializedLists(depth int) string {
	return strings.Repeat("a:1:{i:0;", depth-1) + "a:0:{}" + strings.Repeat("}", depth-1)
}

func TestDecodePayloadAccepts(t *testing.T) {
	t.Parallel()
	atSizeLimit := `["` + strings.Repeat("x", MaxPayloadSize-4) + `"]`
	for name, test := range map[string]struct{ stored, want string }{
		"JSON as it is":          {`{"b": 1.0, "a":"\/"}`, `{"b": 1.0, "a":"\/"}`},
		"padded JSON":            {byteOrderMark + " \n[1]\r\n", `[1]`},
		"padded serialized":      {" " + byteOrderMark + "\ta:1:{i:0;b:1;}\n", `[true]`},
		"nothing":                {"", `[]`},
		"only padding":           {byteOrderMark + " \n", `[]`},
		"JSON null":              {"null", `[]`},
		"serialized null":        {"N;", `[]`},
		"surrogate pair":         {`["\uD83C\udf89"]`, `["\uD83C\udf89"]`},
		"escaped backslash":      {`["\\ud800\\"]`, `["\\ud800\\"]`},
		"brackets in a string":   {`["\"` + strings.Repeat("[", 600) + `"]`, `["\"` + strings.Repeat("[", 600) + `"]`},
		"deepest JSON":           {nestedJSONLists(MaxPayloadDepth), nestedJSONLists(MaxPayloadDepth)},
		"deepest serialized":     {nestedSerializedLists(MaxPayloadDepth), nestedJSONLists(MaxPayloadDepth)},
		"JSON at the size limit": {atSizeLimit, atSizeLimit},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			payload, err := DecodePayload([]byte(test.stored))
			require.NoError(t, err)
			assert.True(t, string(payload) == test.want, "got %.200s", payload) //nolint:testifylint // Equal would print megabytes
		})
	}
}

func TestDecodePayloadRefuses(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("9", 5000)
	for name, test := range map[string]struct{ stored, want string }{
		"JSON scalar":          {` "text"`, "at byte 1: a bare scalar"},
		"serialized scalar":    {"b:0;", "at byte 0: a bare scalar"},
		"prose":                {"hello", "at byte 0: invalid character 'h'"},
		"syntax after padding": {byteOrderMark + `{"a":}`, "at byte 8: invalid character '}'"},
		"cut JSON":             {`{"a":"` + long, "unexpected end of JSON input"},
		"two JSON values":      {`[][]`, "at byte 2: invalid character '['"},
		"Latin-1":              {"[\"caf\xe9\"]", "at byte 5: invalid UTF-8"},
		"lone high surrogate":  {`["\ud800x"]`, "at byte 2: a UTF-16 surrogate"},
		"lone low surrogate":   {`["\udc00\udc00"]`, "at byte 2: a UTF-16 surrogate"},
		"deep JSON":            {nestedJSONLists(MaxPayloadDepth + 1), "at byte 512: nested deeper"},
		"deep serialized":      {nestedSerializedLists(MaxPayloadDepth + 1), "at byte 4608: nested deeper"},
		"large":                {strings.Repeat(" ", MaxPayloadSize-1) + "[]", "larger than the limit"},
		"padded serialized":    {"  a:1:{i:0;x}", `at byte 11: expected a value, found "x"`},
		"long integer":         {"a:1:{i:0;i:" + long + ";}", "at byte 9: the integer is out of range"},
		"long count":           {"a:" + long + ":{}", "at byte 2: the element count goes past the end"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := DecodePayload([]byte(test.stored))
			require.ErrorContains(t, err, test.want)
			assert.Less(t, len(err.Error()), 200)
		})
	}
}

func TestDecodePayloadDoesNotCopyJSON(t *testing.T) {
	t.Parallel()
	stored := []byte(` {"id":1} `)
	payload, err := DecodePayload(stored)
	require.NoError(t, err)
	assert.Same(t, &stored[1], &payload[0])
}

func TestMaxPayloadDepthIsPHPs(t *testing.T) {
	t.Parallel()
	verdicts := mapLinesInPHP(t, fmt.Sprintf(`return json_encode([
		json_encode(json_decode($line, true, 9999)) !== false,
		json_decode($line, true, %d) !== null,
	]);`, MaxPayloadDepth+1), []string{nestedJSONLists(MaxPayloadDepth), nestedJSONLists(MaxPayloadDepth + 1)})
	assert.Equal(t, []string{"[true,true]", "[false,false]"}, verdicts)
}

func TestDecodePayloadTakesTheJSONStringsThatPHPTakes(t *testing.T) {
	t.Parallel()
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{
		`\ud83c`, `\uDF89`, `\ud7ff`, `\ue000`, `\u0000`, `\ud8`, `\\`, `\`, `"`, `ud800`,
		"é", "\xc3", "\xa9", "\ufffd", "\xed\xa0\x80", "\xc0\xaf", "\xf4\x90\x80\x80", "\t", "\x7f",
	}), 0, 4)
	inputs := make([]string, 2000)
	for seed := range inputs {
		inputs[seed] = `["` + strings.Join(pieces.Example(seed), "") + `"]`
	}
	for i, verdict := range mapLinesInPHP(t, `return json_encode(json_decode($line, true) !== null);`, inputs) {
		_, err := DecodePayload([]byte(inputs[i]))
		require.Equal(t, verdict == "true", err == nil, "%q: %v", inputs[i], err)
	}
}

func FuzzDecodePayloadJSON(f *testing.F) {
	for _, seed := range append(seededJSONPayloads(20), "null", byteOrderMark+"[]", `["\ud83c\udf89"]`, `{"__chain_catch":1}`) {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkDecodedPayload)
}

func FuzzDecodePayloadSerialized(f *testing.F) {
	for _, sample := range loadSerializedSamples(f) {
		f.Add(sample.Serialized)
	}
	f.Fuzz(checkDecodedPayload)
}

// checkDecodedPayload holds for any input: a short, placed error, or JSON that a handler can take.
func checkDecodedPayload(t *testing.T, stored []byte) {
	payload, err := DecodePayload(stored)
	if err != nil {
		require.ErrorContains(t, err, "at byte ")
		require.Less(t, len(err.Error()), 600)
		require.True(t, utf8.ValidString(err.Error()))
		return
	}
	require.True(t, json.Valid(payload))
	require.Contains(t, "[{", string(payload[:1]))
	again, err := DecodePayload(payload)
	require.NoError(t, err)
	require.Equal(t, payload, again)
	require.NoError(t, bindPayload(payload, new(map[string]any)))
}

func BenchmarkDecodePayload(b *testing.B) {
	for name, stored := range map[string][]byte{
		"JSON":       []byte(`{"post_id":42,"url":"https:\/\/example.test\/a","sizes":[150,300]}`),
		"serialized": []byte(`a:3:{s:7:"post_id";i:42;s:3:"url";s:22:"https://example.test/a";s:5:"sizes";a:2:{i:0;i:150;i:1;i:300;}}`),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := DecodePayload(stored); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
