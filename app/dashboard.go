package app

import (
	"net/http"

	"github.com/queuety-worker/queuety-worker/internal/dashboard"
)

// dashboard needs the store to be open.
func (conn *connection) dashboard() http.Handler {
	return dashboard.New(conn.store, conn.limiter)
}
