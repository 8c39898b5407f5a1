package main

import (
	"context"
	"math"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

// mostRefused lets each worker fill its slots as it finds a handler's API down. The rest is for probes, and for workers that start again.
const mostRefused = fleetSize*(slotCount+admission.OutageJobs) + 15

// spells are when the API refuses all calls: in every 40 s of the dispatching it is down once, and once says to come back later.
func (p plan) spells() (all []audit.Spell) {
	for start := time.Duration(0); start < time.Duration(len(p))*time.Second; start += 40 * time.Second {
		all = append(all,
			audit.Spell{From: start + 4*time.Second, To: start + 14*time.Second},
			audit.Spell{From: start + 24*time.Second, To: start + 32*time.Second, IsTold: true})
	}
	return all
}

func (s *stage) startAPI(ctx context.Context, spells []audit.Spell) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.api = &http.Server{Addr: listener.Addr().String(), ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		now := s.now()
		for _, spell := range spells {
			switch {
			case now < spell.From || now >= spell.To:
			case spell.IsTold:
				w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil((spell.To - now).Seconds()))))
				w.WriteHeader(http.StatusTooManyRequests)
			default:
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}
	})}
	go func() { _ = s.api.Serve(listener) }() // it ends with an error
	return nil
}
