package daemon

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Kinds returns those of the runs of the chosen schedulers.
func (chosen Schedulers) Kinds() (kinds []history.Kind) {
	if chosen.Cron {
		kinds = append(kinds, history.Event)
	}
	if chosen.Actions {
		kinds = append(kinds, history.Action)
	}
	return kinds
}

// OpenAnyTables is OpenStore for a command that also works on a site without Queuety, whose Store then stays nil.
func (s *Site) OpenAnyTables(ctx context.Context) error {
	if !schema.LacksQueuety(ctx, s.DB) {
		return s.OpenStore(ctx, nil)
	}
	s.Limiter = admission.NewLimits(s.DB)
	return schema.Migrate(ctx, s.DB, schema.OfHooks)
}

// ExplainHooks returns the site's hooks, with what each waits for.
func (s *Site) ExplainHooks(ctx context.Context) (*admin.Hooks, error) {
	var watchers []fleet.Member
	all, err := admin.ReadHooks(ctx, s.DB)
	if err == nil && s.Info.Network != nil {
		watchers, err = s.NetworkTables().Workers(ctx)
	}
	if err != nil {
		return nil, err
	}
	return all, all.Explain(ctx, s.DB, slices.ContainsFunc(watchers, func(m fleet.Member) bool { return m.Alive }))
}

// OwnersOf implements admin.Owners. It boots the site if that is needed and possible.
func (s *Site) OwnersOf(ctx context.Context, names []string) (owners map[string]string) {
	var err error
	if s.Pool == nil && s.HasWordPress {
		err = s.Boot(ctx, evenIfInactive())
	}
	if s.Pool != nil {
		err = hooks.Ask(ctx, s.Pool, attempt.Call{Scheduler: attempt.Runs, Method: "owners", Args: map[string]any{"hooks": names}}, &owners)
	}
	if err != nil {
		s.Log.Debug("the site does not say which plugins its hooks belong to", "error", err)
	}
	return owners
}

// IsOnlyAHook reports a name that was given as a handler's, but is known only as a hook's.
func (s *Site) IsOnlyAHook(ctx context.Context, name string) bool {
	if known, _ := admin.KnowsHook(ctx, s.DB, name); !known { // the command reports any trouble
		return false
	}
	isHandler, _ := s.knowsHandler(ctx, name)
	return !isHandler
}
