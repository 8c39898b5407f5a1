package policy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

func TestQuotaIsReadAsItIsSpelled(t *testing.T) {
	t.Parallel()
	quotas := policy.ReadQuotas([]byte(`["Mail 40/10 --per=shop.id 9/24h --units=to --concurrent=2", "b 1/1.5s"]`))
	assert.Equal(t, "mail 40/10s 9/1d --per=shop.id --units=to --concurrent=2", quotas[0].String())
	assert.Equal(t, "b 1/1500ms", quotas[1].String())

	for declaration, cause := range map[string]string{
		`""`: "is empty", `"a"`: "MAX/WINDOW is missing", `"40/10s"`: "name", `"a 40"`: "not a MAX/WINDOW", `"a 0/1s"`: "MAX is", `"a 1/"`: "WINDOW is",
		`"a 1/400d"`: "366d", `"a 1/1s --per=a..b"`: "--per is", `"a 1/1s --handlers=x"`: "not one of", `"a 1/1s --concurrent=0"`: "--concurrent is",
		`[40, 10]`: "must be text", `["a 1/1s", "a 2/1m"]`: "declared twice",
	} {
		quotas := policy.ReadQuotas([]byte(declaration))
		assert.Contains(t, quotas[len(quotas)-1].Malformed, cause, declaration)
	}
}

func TestQuotaFindsKeyAndUnitsInAPayload(t *testing.T) {
	t.Parallel()
	q, err := policy.ParseQuota(strings.Fields("a 100/1d 10/1s --per=shop.id --units=n"))
	require.NoError(t, err)
	type measured struct {
		key   string
		units int64
	}
	for payload, expected := range map[string]measured{
		`[]`: {"", 1}, `{"shop":3,"n":null}`: {"", 1}, `{"Shop":{"id":1},"n":0}`: {"", 0},
		`{"shop":{"id":7},"n":"3"}`: {"7", 3}, `{"shop":{"id":"7"},"n":2.5}`: {"7", 3}, `{"shop":{"id":7.0},"n":[1,[2,3]]}`: {"7", 2},
		`{"shop":{"id":"\u00c9 "},"n":{"1":"a"}}`: {"É ", 1}, `{"shop":{"id":[ "a\/b" ]},"n":10}`: {`["a/b"]`, 10},
	} {
		key, units, err := q.Measure([]byte(payload))
		require.NoError(t, err, payload)
		assert.Equal(t, expected, measured{key, units}, payload)
	}
	for units, cause := range map[string]string{"11": "only 10/1s", "1e99": "only 100/1d", "-0.5": "-0.5", `"many"`: "many", "true": "true", `"NaN"`: "NaN"} {
		_, _, err := q.Measure([]byte(`{"n":` + units + `}`))
		assert.ErrorContains(t, err, cause)
	}
}

func TestLongKeysStayApartAndFitTheirColumn(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("語", 5000)
	assert.NotEqual(t, policy.ShortKey(long+"a"), policy.ShortKey(long+"b"))
	assert.NotEqual(t, policy.ShortKey(long), policy.ShortKey(policy.ShortKey(long)))
	assert.LessOrEqual(t, len(policy.ShortKey(long)), 160)
}
