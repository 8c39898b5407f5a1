package advice

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSplitGoesByTheValueAndNotByTheWords(t *testing.T) {
	err := fmt.Errorf("boot: %w", With(io.EOF, "reboot; then wait"))
	assert.Equal(t, "boot: EOF; reboot; then wait", err.Error())
	cause, fix := Split(err)
	assert.Equal(t, []string{"boot: EOF", "reboot; then wait"}, []string{cause, fix})
	require.ErrorIs(t, err, io.EOF)

	cause, fix = Split(With(errors.New("a plugin says; check your licence"), ""))
	assert.Equal(t, []string{"a plugin says; check your licence", ""}, []string{cause, fix})
}
