package attempt

import (
	"cmp"
	"slices"
	"sync"
)

// Trouble is what the APIs of one attempt have last said, unless that was Fine. So a handler that
// gets past a 503 by itself, and then fails, has an ordinary failure. It is safe for concurrent use.
type Trouble struct {
	mu     sync.Mutex
	byHost []Signal
}

// Note takes the attempt's next signal.
func (t *Trouble) Note(signal Signal) {
	if signal.IsDeferred {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byHost = slices.DeleteFunc(t.byHost, func(earlier Signal) bool { return earlier.Host == signal.Host })
	if signal.Kind != Fine {
		t.byHost = append(t.byHost, signal)
	}
}

// Worst returns the signal that asks for most, which is Fine if there is none.
func (t *Trouble) Worst() Signal {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byHost) == 0 {
		return Signal{}
	}
	return slices.MaxFunc(t.byHost, func(a, b Signal) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Delay, b.Delay)) })
}

// Excuses reports whether a failure after the signal is the API's, and not the job's.
func (h Handler) Excuses(signal Signal) bool {
	return signal.Kind > Down || (signal.Kind == Down && !h.IgnoresOutages)
}
