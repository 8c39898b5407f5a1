package jobs

import (
	"encoding/json"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// mapLinesInPHP runs body, a PHP function of $line, on every input in one process.
func mapLinesInPHP(t *testing.T, body string, inputs []string) []string {
	t.Helper()
	script := `$map = function (string $line) {` + body + `};
		while (($line = fgets(STDIN)) !== false) { echo $map(rtrim($line, "\n")), "\n"; }`
	php := exec.CommandContext(t.Context(), "php", "-d", "serialize_precision=-1", "-d", "display_errors=stderr", "-r", script)
	php.Stdin = strings.NewReader(strings.Join(inputs, "\n") + "\n")
	var stderr strings.Builder
	php.Stderr = &stderr
	stdout, err := php.Output()
	require.NoError(t, err, stderr.String())
	outputs := strings.Split(strings.TrimSuffix(string(stdout), "\n"), "\n")
	require.Len(t, outputs, len(inputs))
	return outputs
}

// seededJSONPayloads returns the same JSON objects and lists on every run.
func seededJSONPayloads(count int) []string {
	generator := jsonContainers(3)
	payloads := make([]string, count)
	for seed := range payloads {
		payloads[seed] = generator.Example(seed)
	}
	return payloads
}

// jsonContainers draws keys from a small set, so that repeats and runs of 0, 1, 2 are common.
func jsonContainers(depth int) *rapid.Generator[string] {
	values := jsonScalars()
	if depth > 1 {
		values = rapid.OneOf(values, jsonContainers(depth-1))
	}
	oddKeys := rapid.OneOf(jsonStrings(), rapid.SampledFrom([]string{
		`"0"`, `"1"`, `"\u0031"`, `"01"`, `"-0"`, `"-1"`, `"a"`, `""`, `"9223372036854775808"`,
	}))
	return rapid.Custom(func(t *rapid.T) string {
		members := rapid.SliceOfN(values, 0, 24).Draw(t, "values")
		if rapid.Bool().Draw(t, "list") {
			return "[" + strings.Join(members, ", ") + "]"
		}
		for i, value := range members {
			key := phpIndexKey(i)
			if rapid.Bool().Draw(t, "odd key") {
				key = oddKeys.Draw(t, "key")
			}
			members[i] = key + ": " + value
		}
		return "{" + strings.Join(members, ",") + "}"
	})
}

func jsonScalars() *rapid.Generator[string] {
	floats := rapid.OneOf(rapid.Float64(), rapid.Map(rapid.IntRange(-10, 25), math.Pow10))
	return rapid.OneOf(
		jsonStrings(),
		rapid.SampledFrom([]string{"null", "true", "false", "-0", "-0.0", "1.0", "1E2", "1e-999"}),
		rapid.Map(rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) }),
		rapid.Map(floats, func(f float64) string { return strconv.FormatFloat(f, 'e', -1, 64) }),
	)
}

func jsonStrings() *rapid.Generator[string] {
	awkward := rapid.StringOf(rapid.RuneFrom([]rune("\\nx5c'\";:{}[]/<&\x00\b\x7f\u2028\ufffd🎉")))
	return rapid.Map(rapid.OneOf(rapid.String(), awkward), func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	})
}
