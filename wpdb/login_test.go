package wpdb_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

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
