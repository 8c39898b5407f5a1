package wpdb_test

import (
	"testing"

	"github.com/queuety-worker/queuety-worker/internal/rig/rigtest"
)

func TestMain(m *testing.M) {
	rigtest.Main(m)
}
