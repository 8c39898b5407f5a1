package jobs

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type boundLine struct {
	Qty     int            `json:"qty"`
	Options map[string]int `json:"options"`
}

type boundAudit struct {
	Labels map[int]string
	Lines  map[string]int `json:"lines"` // hidden by boundOrder.Lines
}

type boundOrder struct {
	boundAudit
	ID    int64           `json:"id,string"`
	Lines []boundLine     `json:"lines"`
	Gift  *boundLine      `json:"gift"`
	At    time.Time       `json:"at"`
	Raw   json.RawMessage `json:"raw"`
	Extra any             `json:"extra"`
}

func TestBindPayloadFills(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		payload string
		want    any
	}{
		"unknown keys":             {`{"qty":2,"other":[1]}`, boundLine{Qty: 2}},
		"64 bits in any":           {`{"n":9007199254740993}`, map[string]any{"n": json.Number("9007199254740993")}},
		"empty list to struct":     {`[]`, boundLine{}},
		"empty list to pointer":    {`[]`, &boundLine{}},
		"list to map":              {`["a","b"]`, map[string]string{"0": "a", "1": "b"}},
		"objects to slices":        {`{"0":{},"1":{"0":7}}`, [][]int{{}, {7}}},
		"reserved keys in map":     {`{"__chain_catch":1,"a":2,"__queuety_runtime":{}}`, map[string]int{"a": 2}},
		"escaped reserved key":     {`{"\u005f_chain_catch":1,"a":2}`, map[string]int{"a": 2}},
		"list with a reserved key": {`{"0":"a","1":"b","__chain_catch":{}}`, []string{"a", "b"}},
		"only reserved keys":       {`{"__queuety_runtime":{}}`, json.RawMessage(`[]`)},
		"order in raw JSON": {
			`{"z":1.0, "__chain_catch":[], "a\/":{"__chain_catch":1},"__for_each":2}`,
			json.RawMessage(`{"z":1.0,"a\/":{"__chain_catch":1},"__for_each":2}`),
		},
		"any depth": {
			`{"id":"7", "LABELS": ["x"], "lines": [[], {"options": [5]}], "gift": [], "raw": [ ], "extra": [1], "at": null}`,
			boundOrder{
				boundAudit: boundAudit{Labels: map[int]string{0: "x"}},
				ID:         7,
				Lines:      []boundLine{{}, {Options: map[string]int{"0": 5}}},
				Gift:       &boundLine{},
				Raw:        json.RawMessage(`[ ]`),
				Extra:      []any{json.Number("1")},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			into := reflect.New(reflect.TypeOf(test.want))
			require.NoError(t, bindPayload([]byte(test.payload), into.Interface()))
			assert.Equal(t, test.want, into.Elem().Interface())
		})
	}
}

func TestBindPayloadNamesTheMismatch(t *testing.T) {
	t.Parallel()
	for payload, want := range map[string]string{
		`{"lines":[[],{"qty":"2x"}]}`:    `payload does not fit jobs.boundOrder: field "lines.1.qty": found string "2x", want int`,
		`{"gift":{"options":{"a":1.5}}}`: `field "gift.options.a": found number 1.5, want int`,
		`{"gift":{"qty":[]}}`:            `field "gift.qty": found list, want int`,
		`{"gift":[1]}`:                   `field "gift": found list, want jobs.boundLine`,
		`{"lines":{"1":{}}}`:             `field "lines": found object, want []jobs.boundLine`,
		`{"at":"soon"}`:                  `field "at": parsing time "soon"`,
		`{"id":"1.5"}`:                   `field "id": found number 1.5, want int64`,
		`[1,2]`:                          `jobs.boundOrder: found list, want jobs.boundOrder`,

		`{"gift":{"qty":` + strings.Repeat("9", 5000) + `}}`: `field "gift.qty": found number 999`,
		`{"at":"` + strings.Repeat("x", 5000) + `"}`:         `field "at": parsing time`,
	} {
		err := bindPayload([]byte(payload), new(boundOrder))
		require.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 300)
	}
}

func TestBindPayloadUndoesEncodePayload(t *testing.T) {
	t.Parallel()
	keys := rapid.SampledFrom([]string{"0", "1", "2", "a", "é/"})
	lines := rapid.Custom(func(t *rapid.T) boundLine {
		return boundLine{Qty: rapid.Int().Draw(t, "qty"), Options: rapid.MapOfN(keys, rapid.Int(), 0, 3).Draw(t, "options")}
	})
	orders := rapid.MapOfN(keys, rapid.SliceOfN(lines, 0, 3), 0, 3)
	for seed := range 500 {
		want := orders.Example(seed)
		payload, err := EncodePayload(want)
		require.NoError(t, err)
		var got map[string][]boundLine
		require.NoError(t, bindPayload(payload, &got))
		require.Equal(t, want, got)
	}
}
