package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/stretchr/testify/require"
)

// Mark is a line that a handler wrote to the trace as it started.
type Mark struct {
	Tag string `json:"tag"`
	// At is the handler's own clock, in Unix seconds.
	At  float64 `json:"at"`
	Pid int     `json:"pid"`
	// Data is whatever else the handler had to say.
	Data json.RawMessage `json:"data"`
}

// Trace returns the marks so far, in order.
func (e *Env) Trace() (marks []Mark) {
	e.T.Helper()
	written, err := os.ReadFile(e.path("trace"))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(e.T, err)
	}
	for line := range bytes.Lines(written[:bytes.LastIndexByte(written, '\n')+1]) {
		var mark Mark
		require.NoError(e.T, json.Unmarshal(line, &mark))
		marks = append(marks, mark)
	}
	return marks
}

// Tags returns the tags of the marks so far, in order.
func (e *Env) Tags() (tags []string) {
	e.T.Helper()
	for _, mark := range e.Trace() {
		tags = append(tags, mark.Tag)
	}
	return tags
}

// WaitForMarks waits until the trace has n marks, and returns them.
func (e *Env) WaitForMarks(n int) (marks []Mark) {
	e.T.Helper()
	e.WaitFor("handlers to start", func() bool {
		marks = e.Trace()
		return len(marks) >= n
	})
	return marks
}

// Release lets go the handlers whose payload has "until" with this name.
func (e *Env) Release(name string) {
	e.T.Helper()
	require.NoError(e.T, os.WriteFile(e.path(name), nil, 0o600))
}
