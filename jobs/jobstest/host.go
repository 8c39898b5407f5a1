package jobstest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// host implements attempt.Host in memory.
type host struct {
	options map[string][]byte
	meta    map[int64]map[string][]byte

	mu         sync.Mutex
	dispatched []jobs.Request
}

func newHost(job Job) (h *host, err error) {
	h = &host{meta: map[int64]map[string][]byte{}}
	if h.options, err = storeAll(job.Options); err != nil {
		return nil, fmt.Errorf("store the option %w", err)
	}
	for id, meta := range job.PostMeta {
		if h.meta[id], err = storeAll(meta); err != nil {
			return nil, fmt.Errorf("store post %d's meta %w", id, err)
		}
	}
	return h, nil
}

func (h *host) Option(_ context.Context, name string) ([]byte, bool, error) {
	stored, found := h.options[name]
	return stored, found, nil
}

func (h *host) PostMeta(_ context.Context, postID int64, key string) ([]byte, bool, error) {
	stored, found := h.meta[postID][key]
	return stored, found, nil
}

func (*host) SaveProgress(context.Context, *attempt.Job, []byte) error {
	return nil
}

func (h *host) Dispatch(_ context.Context, request jobs.Request) (int64, error) {
	if err := request.Validate(); err != nil {
		return 0, fmt.Errorf("dispatch: %w", err)
	}
	if _, err := jobs.EncodePayload(request.Payload); err != nil {
		return 0, fmt.Errorf("dispatch: %w", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dispatched = append(h.dispatched, request)
	return int64(1 + len(h.dispatched)), nil
}

func (h *host) requests() []jobs.Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.dispatched)
}

// storeAll does to each value what WordPress's maybe_serialize and the database do.
func storeAll(values map[string]any) (map[string][]byte, error) {
	stored := map[string][]byte{}
	for name, value := range values {
		if text, ok := value.(string); ok {
			stored[name] = []byte(text)
			continue
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		var plain any
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		_ = decoder.Decode(&plain) // it has just been encoded
		switch plain {
		case nil, false:
			stored[name] = nil
		case true:
			stored[name] = []byte("1")
		default:
			if stored[name] = fmt.Append(nil, plain); encoded[0] == '{' || encoded[0] == '[' {
				stored[name] = serialize(nil, plain)
			}
		}
	}
	return stored, nil
}

// serialize appends what PHP's function of that name makes of a decoded JSON value.
func serialize(to []byte, value any) []byte {
	switch value := value.(type) {
	case bool:
		return fmt.Appendf(to, "b:%d;", map[bool]int{true: 1}[value])
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return fmt.Appendf(to, "i:%s;", value)
		}
		return fmt.Appendf(to, "d:%s;", value)
	case string:
		return fmt.Appendf(to, `s:%d:"%s";`, len(value), value)
	case []any:
		to = fmt.Appendf(to, "a:%d:{", len(value))
		for i, element := range value {
			to = serialize(serialize(to, json.Number(strconv.Itoa(i))), element)
		}
		return append(to, '}')
	case map[string]any:
		to = fmt.Appendf(to, "a:%d:{", len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			to = serialize(serialize(to, key), value[key])
		}
		return append(to, '}')
	default:
		return append(to, "N;"...)
	}
}
