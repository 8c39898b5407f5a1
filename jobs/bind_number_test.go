package jobs

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type boundNumbers struct {
	ID     int64
	Small  int8
	Count  *uint64
	Price  float64
	Name   string
	Tagged int `json:",string"`
	IDs    []int
	Names  map[string][]string
	Line   *boundLine
	Number json.Number
	Raw    json.RawMessage
	Any    any
}

func TestNumbersAndTheirStringsFitEachOther(t *testing.T) {
	t.Parallel()
	for stored, want := range map[string]boundNumbers{
		`{"id":"-9223372036854775808","count":"18446744073709551615"}`: {ID: math.MinInt64, Count: new(uint64(math.MaxUint64))},
		`{"id":"\u0037","price":"19.90","tagged":7,"count":null}`:      {ID: 7, Price: 19.9, Tagged: 7},
		`{"name":123456789012345678901234567890.10,"price":"20"}`:      {Name: "123456789012345678901234567890.10", Price: 20},
		`{"ids":["1",2],"names":{"a":[3,"4"]},"line":{"options":{"x":"5"}}}`: {
			IDs: []int{1, 2}, Names: map[string][]string{"a": {"3", "4"}}, Line: &boundLine{Options: map[string]int{"x": 5}},
		},
		`{"id":"7","number":7,"raw":"7","any":"7"}`: {ID: 7, Number: "7", Raw: json.RawMessage(`"7"`), Any: "7"},

		`a:3:{s:2:"id";s:16:"9007199254740993";s:4:"name";i:9007199254740993;s:3:"ids";a:1:{i:0;s:1:"7";}}`: {
			ID: 9007199254740993, Name: "9007199254740993", IDs: []int{7},
		},
	} {
		payload, err := DecodePayload([]byte(stored))
		require.NoError(t, err)
		var got boundNumbers
		require.NoError(t, bindPayload(payload, &got), stored)
		assert.Equal(t, want, got, stored)
	}
}

func TestStringThatIsNotExactlyTheNumberIsRefused(t *testing.T) {
	t.Parallel()
	for payload, want := range map[string]string{
		`{"id":"7abc"}`:                `field "id": found string "7abc", want int64`,
		`{"id":" 7"}`:                  `found string " 7", want int64`,
		`{"id":"7\n"}`:                 `found string "7\n", want int64`,
		`{"id":"007"}`:                 `found string "007", want int64`,
		`{"id":""}`:                    `found string "", want int64`,
		`{"id":"null"}`:                `found string "null", want int64`,
		`{"ids":["1","7.5"]}`:          `field "ids.1": found number 7.5, want int`,
		`{"small":"128"}`:              `field "small": found number 128, want int8`,
		`{"count":"-1"}`:               `field "count": found number -1, want uint64`,
		`{"price":"NaN"}`:              `found string "NaN", want float64`,
		`{"price":"1e999"}`:            `found number 1e999, want float64`,
		`{"price":"9007199254740993"}`: `found string "9007199254740993", want float64`,
		`{"name":true}`:                `field "name": found bool, want string`,
	} {
		assert.ErrorContains(t, bindPayload([]byte(payload), new(boundNumbers)), want, payload)
	}
}
