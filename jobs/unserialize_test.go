package jobs

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type serializedSample struct {
	Name       string          `json:"name"`
	Serialized []byte          `json:"serialized_base64"`
	Expect     json.RawMessage `json:"expect"`
	Error      string          `json:"error"`
}

func loadSerializedSamples(tb testing.TB) []serializedSample {
	tb.Helper()
	file, err := os.ReadFile("../testdata/payloads.jsonl")
	require.NoError(tb, err)
	var samples []serializedSample
	for line := range bytes.Lines(file) {
		var sample serializedSample
		require.NoError(tb, json.Unmarshal(line, &sample))
		samples = append(samples, sample)
	}
	require.NotEmpty(tb, samples)
	return samples
}

func TestUnserializeSamples(t *testing.T) {
	t.Parallel()
	for _, sample := range loadSerializedSamples(t) {
		t.Run(sample.Name, func(t *testing.T) {
			t.Parallel()
			got, err := unserialize(sample.Serialized, 0)
			if sample.Error != "" {
				require.ErrorContains(t, err, "at byte ", sample.Error)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, string(sample.Expect), string(got))
			for end := range sample.Serialized {
				_, err := unserialize(sample.Serialized[:end], 0)
				require.Error(t, err, "cut at byte %d", end)
			}
		})
	}
}

func TestUnserializeNamesTheCause(t *testing.T) {
	t.Parallel()
	for serialized, want := range map[string]string{
		`a:1:{i:0;s:2:"abc";}`:           "at byte 11: the string does not end after the 2 bytes declared",
		`a:2:{i:0;N;}`:                   "at byte 11: found 1 of the 2 elements declared",
		`a:1:{i:0;N;`:                    "at byte 11: the data is cut short",
		`a:0:{}x`:                        "at byte 6: data after the end",
		`a:1:{i:0;R:1;}`:                 "at byte 9: a reference cycle",
		`a:1:{i:0;R:2;}`:                 "at byte 9: a reference to a value that does not exist",
		`d:1e999;`:                       "the float is out of range",
		`d:-INF;`:                        "INF or NAN",
		`E:5:"A:One";`:                   "an enum case",
		`C:1:"A":0:{}`:                   "a Serializable object",
		`O:8:"SplQueue":0:{}`:            "class SplQueue",
		"a:1:{s:1:\"\xe9\";N;}":          "at byte 5: a key with invalid UTF-8",
		"O:1:\"A\":1:{s:2:\"\x00a\";N;}": "a malformed property name",
		"O:1:\"A\":2:{i:1;N;s:4:\"\x00*\x001\";N;}": `two properties share the name "1"`,
	} {
		_, err := unserialize([]byte(serialized), 0)
		assert.ErrorContains(t, err, want, "%q", serialized)
	}
}

func TestUnserializeHoldsReferencesToTheLimits(t *testing.T) {
	t.Parallel()
	// Each list holds the one before it, which has slot number i+1, copies times.
	chain := func(links, copies int) []byte {
		text := fmt.Appendf(nil, "a:%d:{i:0;a:0:{}", links)
		for i := 1; i < links; i++ {
			text = fmt.Appendf(text, "i:%d;a:%d:{", i, copies)
			for key := range copies {
				text = fmt.Appendf(text, "i:%d;R:%d;", key, i+1)
			}
			text = append(text, '}')
		}
		return append(text, '}')
	}

	_, err := unserialize(chain(100, 2), 0)
	require.ErrorIs(t, err, errPayloadTooLarge)
	_, err = unserialize(chain(MaxPayloadDepth, 1), 0)
	require.ErrorIs(t, err, errPayloadTooDeep)
	_, err = unserialize(chain(MaxPayloadDepth-1, 1), 0)
	require.NoError(t, err)
}

func TestUnserializeCountsExpandedSizeExactly(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector; scripts/test --all runs it")
	}
	t.Parallel()
	length := (MaxPayloadSize - len(`{"k":"","kk":""}`)) / 2
	twice := func(secondKey string) []byte {
		return fmt.Appendf(nil, `a:2:{s:1:"k";s:%d:"%s";s:%d:"%s";R:2;}`, length, strings.Repeat("x", length), len(secondKey), secondKey)
	}
	got, err := unserialize(twice("kk"), 0)
	require.NoError(t, err)
	assert.Equal(t, MaxPayloadSize, len(got)) //nolint:testifylint // Len would print megabytes
	_, err = unserialize(twice("kkk"), 0)
	require.ErrorIs(t, err, errPayloadTooLarge)
}

func TestUnserializeAgreesWithPHPOnIrregularInput(t *testing.T) {
	t.Parallel()
	inputs := []string{
		`a:3:{s:1:"a";i:1;s:1:"b";i:2;s:1:"a";i:3;}`,
		`a:2:{s:1:"0";i:1;s:1:"1";i:2;}`,
		`a:3:{i:0;i:1;s:1:"0";i:2;s:2:"00";i:3;}`,
		`a:2:{i:1;i:1;i:0;i:2;}`,
		`a:3:{i:0;i:5;i:0;i:6;i:1;R:2;}`,
		`a:3:{i:0;i:5;i:1;R:2;i:0;i:6;}`,
		`a:2:{i:0;i:5;i:0;R:2;}`,
		`a:3:{i:0;a:1:{i:0;i:7;}i:0;i:1;i:1;R:3;}`,
		`a:4:{i:0;i:5;i:1;R:2;i:2;i:6;i:3;R:3;}`,
		`a:4:{i:0;O:8:"stdClass":0:{}i:1;r:2;i:2;i:6;i:3;R:4;}`,
		`O:8:"stdClass":2:{s:1:"a";i:1;s:1:"a";i:2;}`,
		`a:2:{i:0;i:5;i:1;r:2;}`, `a:1:{i:0;r:2;}`, `a:1:{i:0;R:0;}`, `a:0:{i:0;N;}`, `O:0:"":0:{}`,
		`a:1:{i:+0;i:+05;}`, `a:1:{i:-0;i:-0;}`, `i:;`, `i:1-;`, `b:2;`, `b:;`, `N:`,
		`d:.5;`, `d:5.;`, `d:+1E3;`, `d:.;`, `d:0x1p2;`, `d:1_0;`, `s:1:"a":`,
	}
	answers := mapLinesInPHP(t, `$value = @unserialize($line); return $value === false ? "refused" : json_encode($value);`, inputs)
	for i, want := range answers {
		got, err := unserialize([]byte(inputs[i]), 0)
		if err != nil {
			got = []byte("refused")
		}
		assert.Equal(t, want, string(got), "%s: %v", inputs[i], err)
	}
}

func TestUnserializeReadsWhatPHPSerializes(t *testing.T) {
	t.Parallel()
	requireUnserializesLikePHP(t, `$value = json_decode($line, true);`, seededJSONPayloads(400))
}

func TestUnserializeNumbersReferencesLikePHP(t *testing.T) {
	t.Parallel()
	seeds := make([]string, 500)
	for i := range seeds {
		seeds[i] = strconv.Itoa(i)
	}
	// Each new container takes earlier values by copy or by reference, so there is no cycle.
	requireUnserializesLikePHP(t, `
		mt_srand((int) $line);
		$value = [mt_rand(), "text", null];
		for ($n = 3; $n < 10; $n++) {
			$members = [];
			for ($i = mt_rand(0, 3); $i > 0; $i--) {
				$key = mt_rand(0, 1) ? count($members) : "k$i";
				if (mt_rand(0, 1)) {
					$members[$key] = &$value[mt_rand(0, $n - 1)];
				} else {
					$members[$key] = $value[mt_rand(0, $n - 1)];
				}
			}
			$value[] = mt_rand(0, 1) ? $members : (object) $members;
		}
		$value = array_reverse($value, (bool) mt_rand(0, 1));`, seeds)
}

// requireUnserializesLikePHP compares with json_encode for the $value that build makes of each $line.
func requireUnserializesLikePHP(t *testing.T, build string, inputs []string) {
	t.Helper()
	for _, answer := range mapLinesInPHP(t, build+` return base64_encode(serialize($value)) . " " . json_encode($value);`, inputs) {
		encoded, want, _ := strings.Cut(answer, " ")
		serialized, err := base64.StdEncoding.DecodeString(encoded)
		require.NoError(t, err)
		got, err := DecodePayload(serialized)
		require.NoError(t, err, "%q", serialized)
		require.Equal(t, want, string(got), "%q", serialized)
	}
}
