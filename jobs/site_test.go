package jobs_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/jobs/jobstest"
)

func readOption[T any](t *testing.T, stored any) (value T, err error) {
	t.Helper()
	reg := jobs.NewRegistry()
	jobs.Register(reg, "read", func(ctx context.Context, _ *jobs.Job, _ struct{}) (err error) {
		var found bool
		value, found, err = jobs.GetOption[T](ctx, "name")
		assert.True(t, found)
		return err
	})
	result, err := jobstest.Run(t.Context(), reg, jobstest.Job{Handler: "read", Options: map[string]any{"name": stored}})
	require.NoError(t, err)
	return value, result.Err
}

func assertReads[T any](t *testing.T, stored any, want T) {
	t.Helper()
	value, err := readOption[T](t, stored)
	require.NoError(t, err)
	assert.Equal(t, want, value)
}

func TestStoredValues(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "5", "null", " é ", `C:\dir`, "a:b", "i:am;", `{"json":1}`} {
		assertReads(t, text, text)
	}
	assertReads(t, `s:4:"b:1;";`, "b:1;")
	assertReads(t, "-5", -5)
	assertReads(t, 5, new(5))
	assertReads(t, "19.90", 19.9)
	assertReads(t, "", 0)
	assertReads(t, true, true)
	assertReads(t, "0", false)
	assertReads[any](t, "5", "5")
	assertReads(t, "a:0:{}", map[string]int{})
	assertReads(t, `O:8:"stdClass":1:{s:1:"n";i:1;}`, struct{ N int }{1})
	assertReads(t, map[string]int{"__chain_catch": 1}, map[string]int{"__chain_catch": 1})
	nested := struct {
		Rates []float64
		On    bool
		Name  *string
	}{Rates: []float64{1, 0.5, 1e30}, On: true}
	assertReads(t, nested, nested)

	_, err := readOption[bool](t, "no")
	require.EqualError(t, err, `read the option "name": the value does not fit bool: found string, want bool`)
	_, err = readOption[int](t, "5 apples")
	require.ErrorContains(t, err, "does not fit int")
	_, err = readOption[any](t, `a:1:{i:0;s:9:"short";}`)
	require.ErrorContains(t, err, "at byte")
	_, _, err = jobs.GetOption[string](t.Context(), "name")
	require.ErrorContains(t, err, "not a handler's")
}
