package jobs

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEncodePayloadGivesThePluginsHash(t *testing.T) {
	t.Parallel()
	payload, err := EncodePayload(struct {
		Tag string `json:"tag"`
		N   int    `json:"n"`
	}{"a/é", 1})
	require.NoError(t, err)
	assert.Equal(t, "d9c850c96733965167a3d30ac50b5314ac57f045dd28daa2057102eb8697dfe3", fmt.Sprintf("%x", sha256.Sum256(payload)))
}

func TestEncodePayloadWrites(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		value any
		want  string
	}{
		"nil":           {nil, `[]`},
		"nil map":       {map[string]int(nil), `[]`},
		"empty objects": {map[string]any{"a": struct{}{}}, `{"a":[]}`},
		"keys 0 to n-1": {map[int]string{0: "a", 1: "b"}, `["a","b"]`},
		"key order":     {json.RawMessage(`{"z": 1, "a": 2, "z": 3}`), `{"z":3,"a":2}`},
		"strings":       {[]string{"<>&'\x7f", "\b\f\x01", "🎉"}, "[\"<>&'\x7f\"," + `"\b\f\u0001","\ud83c\udf89"]`},
		"integers":      {[]int64{math.MinInt64, math.MaxInt64}, `[-9223372036854775808,9223372036854775807]`},
		"floats":        {[]float64{1, 0.0001, 0.00001, 1.5e19, 1e21}, `[1,0.0001,1.0e-5,1.5e+19,1.0e+21]`},
		"deepest":       {json.RawMessage(nestedJSONLists(MaxPayloadDepth)), nestedJSONLists(MaxPayloadDepth)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			payload, err := EncodePayload(test.value)
			require.NoError(t, err)
			assert.Equal(t, test.want, string(payload))
		})
	}
}

func TestEncodePayloadRefuses(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		value any
		want  string
	}{
		"scalar":             {42, "a bare scalar"},
		"bytes":              {[]byte(`{}`), "a bare scalar"},
		"beyond int64":       {[]uint64{math.MaxInt64 + 1}, "9223372036854775808 is beyond int64"},
		"beyond float64":     {json.RawMessage(`[1e999]`), "too large for PHP"},
		"NaN":                {[]float64{math.NaN()}, "unsupported value"},
		"broken JSON":        {json.RawMessage(`{`), "unexpected end"},
		"lone surrogate":     {json.RawMessage(`["\ud800"]`), "surrogate"},
		"invalid UTF-8":      {json.RawMessage("[\"\xff\"]"), "invalid UTF-8"},
		"deep":               {json.RawMessage(nestedJSONLists(MaxPayloadDepth + 1)), "nested deeper"},
		"large":              {[]string{strings.Repeat("x", MaxPayloadSize)}, "larger than the limit"},
		"large once escaped": {[]string{strings.Repeat("é", MaxPayloadSize/6+1)}, "larger than the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := EncodePayload(test.value)
			require.ErrorContains(t, err, test.want)
		})
	}
}

func TestEncodePayloadAgreesWithPHP(t *testing.T) {
	t.Parallel()
	inputs := seededJSONPayloads(400)
	for i, want := range mapLinesInPHP(t, `return json_encode(json_decode($line, true));`, inputs) {
		got, err := EncodePayload(json.RawMessage(inputs[i]))
		require.NoError(t, err, inputs[i])
		require.Equal(t, want, string(got), inputs[i])
	}
}
