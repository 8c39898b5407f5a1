package wpdb_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// MySQL has several answers for an unknown user, and picks one for each name.
func TestEveryUnknownUserIsARefusedLogin(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	for i := range 30 {
		_, err := wpdb.Open(t.Context(), wpdb.Config{DSN: fmt.Sprint("x", i, env.DB.DSN)})
		assert.ErrorContains(t, err, "refused the login")
	}
}

func TestErrorsOfOpenCarryTheirFix(t *testing.T) {
	t.Parallel()
	dsn := harness.GoOnly(t).DB.DSN
	for want, config := range map[string]wpdb.Config{
		"write it as":         {DSN: "nonsense"},
		"check the user name": {DSN: "x" + dsn},
		"check the address":   {DSN: "me@unix(" + t.TempDir() + "/none.sock)/wp"},
		"remove it":           {DSN: dsn + "?no_such_setting=1"},
		"choose from":         {DSN: dsn, Tables: map[string]string{"job": "wp_tasks"}},
	} {
		_, err := wpdb.Open(t.Context(), config)
		require.Error(t, err, want)
		cause, fix := advice.Split(err)
		assert.Contains(t, fix, want)
		assert.NotContains(t, cause, want)
	}
}
