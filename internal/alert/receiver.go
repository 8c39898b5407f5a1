package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	requestTimeout = 10 * time.Second
	pingInterval   = time.Minute
)

// Receiver is an address that is a secret: no error has any part of it.
type Receiver struct{ address string }

// NewReceiver returns nil for an empty address. An error names the flag.
func NewReceiver(flag, address string) (*Receiver, error) {
	if address == "" {
		return nil, nil
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, fmt.Errorf("%s must be a whole address that starts with https:// or http://", flag)
	}
	return &Receiver{address}, nil
}

// Test posts a message that is about nothing.
func (r *Receiver) Test(ctx context.Context) error {
	return r.post(ctx, newMessage("", Test, false, []*Trouble{{Text: "This is a test by `queuety-worker doctor`. Alerts will arrive here."}}))
}

func (r *Receiver) post(ctx context.Context, m Message) error {
	body, _ := json.Marshal(m) // it is plain data
	return r.request(ctx, http.MethodPost, body)
}

// Ping requests the address once a minute while the worker is ready, until ctx ends.
func (r *Receiver) Ping(ctx context.Context, isReady func() bool, log *slog.Logger) {
	var logged timing.Throttle
	timing.Every(ctx, pingInterval, func() {
		if timing.Until(ctx, time.Second, isReady); ctx.Err() != nil {
			return
		}
		if err := r.request(ctx, http.MethodGet, nil); err != nil && ctx.Err() == nil && logged.Allows("ping", time.Hour) {
			log.Warn("cannot request --ping-url", "error", err)
		}
	})
}

func (r *Receiver) request(ctx context.Context, method string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, r.address, bytes.NewReader(body))
	if err != nil {
		return withoutAddress(err)
	}
	if request.Header.Set("User-Agent", "queuety-worker"); body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	// A redirect would turn the post into a GET, which looks delivered and is not. The transport is none that a handler can replace.
	client := http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// withoutAddress keeps only the kind of an error, since its text may have the host or the path.
func withoutAddress(err error) error {
	var errno syscall.Errno
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the receiver's host name cannot be resolved")
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err):
		return fmt.Errorf("the receiver did not answer within %s", requestTimeout)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the receiver's certificate is not trusted")
	case errors.As(err, &errno):
		return fmt.Errorf("the receiver cannot be reached: %w", errno)
	case errors.Is(err, io.EOF):
		return errors.New("the receiver closed the connection without an answer")
	}
	return errors.New("the request to the receiver failed; check http:// against https://, and any proxy")
}
