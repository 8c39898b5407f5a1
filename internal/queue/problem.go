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
		now := s.abilities()
		if now.InMaintenance = s.PHP.InMaintenance(); now.InMaintenance {
			now.Problem = "It runs nothing: the site is in maintenance, or being deployed."
		} else if err := s.PHP.BootError(); err != nil {
			now.Problem = fmt.Sprintf("It runs no PHP jobs: %.500s", err)
		}
		if now.Problem == reported {
			return nil
		}
		err := fleet.Advertise(ctx, s.Store.DB, s.self.ID, now)
		if err == nil {
			reported = now.Problem
		}
		return err
	}
}

func (s *Source) abilities() fleet.Abilities {
	return fleet.Abilities{PHP: s.PHP != nil, GoHandlers: s.GoHandlers, OnlyQueue: !s.SharesWorker}
}
