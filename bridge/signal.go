package bridge

import (
	"net/http"
	"regexp"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// heard is what php/Signals.php passes on: the time that a handler has Asked for, or else the end of a request.
type heard struct {
	Asked   *string           `json:"asked"`
	Host    string            `json:"host"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Error   string            `json:"error"`
}

// noConnection matches the errors of WordPress's two transports for a request that was never sent. cURL has one number for all timeouts.
var noConnection = regexp.MustCompile(`^cURL error ([567]:|28: (Connection|Failed to connect|Resolving|SSL connection))|` +
	`Unable to connect to \S+ \((Connection|No route|Network|php_network)`)

func (h *heard) signal() attempt.Signal {
	switch {
	case h.Asked != nil:
		return attempt.ReadRequest(*h.Asked)
	case noConnection.MatchString(h.Error):
		return attempt.Unreachable(h.Host)
	}
	header := http.Header{}
	for name, value := range h.Headers {
		header.Add(name, value)
	}
	return attempt.ReadResponse(h.Host, h.Status, header)
}
