package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDebugLinesAreLoggedOnlyWhenAskedFor(t *testing.T) {
	env := goOnly(t)

	assert.NotContains(t, env.Run("flush").Stderr, "level=DEBUG")
	result := env.Run("flush", "--debug", "--quiet")
	assert.Regexp(t, `level=DEBUG .* connections=\d+`, result.Stderr)
	assert.Empty(t, result.Stdout)
}
