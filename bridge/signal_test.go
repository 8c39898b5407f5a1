package bridge

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

func TestOnlyARequestThatWasNeverSentIsAFailureToConnect(t *testing.T) {
	t.Parallel()
	for message, isDown := range map[string]bool{
		"cURL error 6: Could not resolve host: api.test":                                           true,
		"cURL error 7: Failed to connect to api.test port 443 after 0 ms":                          true,
		"cURL error 28: Connection timed out after 5001 milliseconds":                              true,
		"cURL error 28: Failed to connect to api.test port 443 after 5001 ms: Timeout was reached": true,
		"cURL error 28: Resolving timed out after 5000 milliseconds":                               true,
		"stream_socket_client(): Unable to connect to tcp://api.test:80 (Connection refused)":      true,
		"cURL error 28: Operation timed out after 5001 milliseconds with 0 bytes received":         false,
		"cURL error 56: Recv failure: Connection reset by peer":                                    false,
		"cURL error 60: SSL certificate problem: certificate has expired":                          false,
		"stream_socket_client(): Unable to connect to ssl://api.test:443 (Unknown error)":          false,
		"A valid URL was not provided.":                                                            false,
	} {
		assert.Equal(t, isDown, (&heard{Error: message}).signal().Kind == attempt.Down, message)
	}
}
