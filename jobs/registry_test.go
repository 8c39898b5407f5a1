package jobs

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func doNothing(context.Context, *Job, struct{}) error { return nil }

func TestRegisterReportsMistakes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler string
		options []Option
		want    string
	}{
		"taken name":      {"taken", nil, "already registered"},
		"blank name":      {" ", nil, "name is empty"},
		"long name":       {strings.Repeat("é", 256), nil, "longer than 255 characters"},
		"binary name":     {"\xff", nil, "not UTF-8"},
		"no runs":         {"h", []Option{RateLimit(0, time.Minute)}, "[0, 60] of handler h is malformed"},
		"no window":       {"h", []Option{RateLimit(1, 0)}, "malformed"},
		"no attempts":     {"h", []Option{MaxAttempts(0)}, "from 1 to 255"},
		"many attempts":   {"h", []Option{MaxAttempts(256)}, "from 1 to 255"},
		"no delays":       {"h", []Option{Backoff()}, "at least one delay"},
		"negative delay":  {"h", []Option{Backoff(time.Second, -1)}, "none may be negative"},
		"no timeout":      {"h", []Option{Timeout(0)}, "above zero"},
		"nameless group":  {"h", []Option{Group("", 1)}, "group name is empty"},
		"closed group":    {"h", []Option{Group("g", 0)}, "group limit is 0"},
		"no cost":         {"h", []Option{Cost(0)}, "cost is 0"},
		"nil middleware":  {"h", []Option{Use(nil)}, "middleware is nil"},
		"nil option":      {"h", []Option{nil}, "nil"},
		"mended too late": {"h", []Option{Timeout(0), Timeout(time.Second)}, "above zero"},
		"two at once":     {"", []Option{Cost(0)}, "name is empty\nthe cost is 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reg := NewRegistry()
			Register(reg, "taken", doNothing)
			require.NotPanics(t, func() { Register(reg, c.handler, doNothing, c.options...) })

			names, err := reg.Names()
			require.ErrorContains(t, err, c.want)
			assert.Equal(t, []string{"taken"}, names)
		})
	}
}

func TestNamesReportsEveryMistakeWithItsHandler(t *testing.T) {
	t.Parallel()
	reg := NewRegistry()
	Register[struct{}](reg, "first", nil)
	Register(reg, "second", doNothing, Timeout(-time.Second))

	_, err := reg.Names()
	assert.EqualError(t, err, "register \"first\": the function is nil\nregister \"second\": the Timeout is -1s, but must be above zero")
}

func TestZeroRegistryIsReady(t *testing.T) {
	t.Parallel()
	var reg Registry
	require.NotPanics(t, func() { Register(&reg, "h", doNothing) })

	names, err := reg.Names()
	require.NoError(t, err)
	assert.Equal(t, []string{"h"}, names)
}

func TestWithDefaultsFillsOnlyWhatIsOpen(t *testing.T) {
	t.Parallel()
	reg := NewRegistry()
	Register(reg, "h", doNothing, MaxAttempts(5), Group("images", 2), Cost(7))
	full := Request{Handler: "h", MaxAttempts: 1, Group: "other", GroupLimit: 9, Cost: 1}

	assert.Equal(t, Request{Handler: "h", MaxAttempts: 5, Group: "images", GroupLimit: 2, Cost: 7}, reg.WithDefaults(Request{Handler: "h"}))
	assert.Equal(t, full, reg.WithDefaults(full))
	assert.Equal(t, Request{Handler: "H"}, reg.WithDefaults(Request{Handler: "H"}))
	assert.Equal(t, Request{Handler: "h"}, (*Registry)(nil).WithDefaults(Request{Handler: "h"}))
}

func TestDispatchAndProgressNeedAHandlersContext(t *testing.T) {
	t.Parallel()
	_, err := Dispatch(t.Context(), Request{Handler: "h"})
	require.ErrorContains(t, err, "use wpdb.DB.Dispatch")
	require.ErrorContains(t, Progress(t.Context(), []int{1}), "not a handler's")
}
