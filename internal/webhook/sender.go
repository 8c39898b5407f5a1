package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	// requestTimeout is what most senders of webhooks allow.
	requestTimeout = 10 * time.Second
	// linesPerURL is how many requests go to one URL at once. A job's events share a line, and so keep their order.
	// It sets how fast a slow receiver's backlog drains: by 16 events a second if it takes 2 s.
	linesPerURL = 32
	// backlogBytes bounds what waits for one URL. Beyond it, new events for that URL are dropped.
	backlogBytes = 8 << 20
	// longestDrain bounds the wait for a slow URL at exit.
	longestDrain = 30 * time.Second
)

// Sender delivers each event once, with no retry, as the plugin does. A slow URL delays only its own events.
type Sender struct {
	log     *slog.Logger
	warned  timing.Throttle
	client  *http.Client
	ctx     context.Context // of all requests; Drain ends it
	abandon context.CancelFunc

	mu      sync.Mutex
	targets map[string]*target
	// sending counts the lines that are not empty.
	sending   int
	draining  bool
	lineEnded sync.Cond
}

type target struct {
	url string
	// A line has a goroutine while it is not empty. Its first body is the one being sent.
	lines [linesPerURL][][]byte
	bytes int
	lost  int
}

// NewSender returns a sender, which must be drained in the end.
func NewSender(log *slog.Logger) *Sender {
	ctx, abandon := context.WithCancel(context.Background())
	s := &Sender{
		log: log, ctx: ctx, abandon: abandon, targets: map[string]*target{},
		client: &http.Client{
			Timeout: requestTimeout, // which also ends a loop of redirects
			CheckRedirect: func(next *http.Request, _ []*http.Request) error {
				next.Header.Del("Referer") // the first URL often holds a secret
				return nil
			},
			Transport: &http.Transport{MaxIdleConnsPerHost: linesPerURL, IdleConnTimeout: 2 * time.Second},
		},
	}
	s.lineEnded.L = &s.mu
	return s
}

func (s *Sender) enqueue(address string, jobID int64, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.targets[address]
	if t == nil {
		t = &target{url: address}
		s.targets[address] = t
	}
	if t.bytes+len(body) > backlogBytes {
		s.noteLoss(t, errors.New("its backlog is full"))
		return
	}
	t.bytes += len(body)
	line := &t.lines[jobID%linesPerURL]
	if *line = append(*line, body); len(*line) == 1 {
		s.sending++
		go s.sendLine(t, line, body)
	}
}

var errSilent = errors.New("it does not answer, and the worker is stopping")

func (s *Sender) sendLine(t *target, line *[][]byte, body []byte) {
	for isSilent := false; body != nil; {
		err := errSilent
		if !isSilent {
			err = s.post(t.url, body)
		}

		s.mu.Lock()
		if err != nil {
			s.noteLoss(t, err)
		}
		isSilent = isSilent || (s.draining && os.IsTimeout(err))
		t.bytes -= len(body)
		(*line)[0], body = nil, nil
		if *line = (*line)[1:]; len(*line) > 0 {
			body = (*line)[0]
		} else {
			s.sending--
			s.lineEnded.Broadcast()
		}
		s.mu.Unlock()
	}
}

func (s *Sender) post(address string, body []byte) error {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which often holds a secret
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}

// noteLoss logs at most once a minute for each URL.
func (s *Sender) noteLoss(t *target, cause error) {
	if t.lost++; s.warned.Allows(t.url, time.Minute) {
		s.warn(t, cause)
	}
}

func (s *Sender) warn(t *target, cause error) {
	host := "?"
	if parsed, err := url.Parse(t.url); err == nil {
		host = parsed.Host
	}
	s.log.Warn("webhook events were not delivered", "host", host, "events", t.lost, "cause", cause)
	t.lost = 0
}

// Drain sends what is queued. When ctx ends, or after half a minute, the rest is dropped.
// So is what waits behind a request that times out, lest a dead receiver hold up every stop for that long.
func (s *Sender) Drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestDrain)
	defer cancel()
	defer context.AfterFunc(ctx, s.abandon)()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.draining = true; s.sending > 0; {
		s.lineEnded.Wait()
	}
	s.client.CloseIdleConnections()
	for _, t := range s.targets {
		if t.lost > 0 {
			s.warn(t, errors.New("they failed, or were still waiting at exit"))
		}
	}
}
