package queue

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/fleet"
)

// problemReporter returns the task that tells the fleet when the site keeps this worker from running jobs, and when that is over.
func (s *Source) problemReporter() func(context.Context) error {
	var reported string
	return func(ctx context.Context) error {
		problem := s.problem()
		if problem == reported {
			return nil
		}
		err := s.advertise(ctx, problem)
		if err == nil {
			reported = problem
		}
		return err
	}
}

func (s *Source) advertise(ctx context.Context, problem string) error {
	return fleet.Advertise(ctx, s.Store.DB, s.self.ID, fleet.Abilities{PHP: s.PHP != nil, GoHandlers: s.GoHandlers, OnlyQueue: !s.SharesWorker, Problem: problem})
}

func (s *Source) problem() string {
	if s.PHP == nil {
		return ""
	} else if s.PHP.InMaintenance() {
		return fleet.InMaintenance
	} else if err := s.PHP.BootError(); err != nil {
		return fmt.Sprintf("It runs no PHP jobs: %.500s", err)
	}
	return ""
}
