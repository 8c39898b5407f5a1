package daemon

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/native"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// GoRunner runs and describes the program's Go handlers. It needs the store.
func (s *Site) GoRunner() attempt.Runner {
	runner := native.Runner[jobs.Request]{Registry: (*native.Registry)(s.Registry), Host: s.Store}
	return siteRunner{Runner: runner, site: &wpdb.Site{DB: s.DB.HandlerPool(), Prefix: s.DB.Prefix()}, limiter: (*limiter.Limiter)(s.Limiter)}
}

// describe asks the program for a handler, and then the site if that is booted.
func (s *Site) describe(ctx context.Context, name string) (attempt.Handler, error) {
	handler, err := s.GoRunner().Describe(ctx, name)
	if !handler.Found && s.Pool != nil {
		return s.Pool.Describe(ctx, name)
	}
	return handler, err
}

// Dispatch puts the handler's defaults into the row, but for its queue, as the plugin does.
func (s *Site) Dispatch(ctx context.Context, request jobs.Request) (int64, error) {
	if err := s.CheckTables(ctx); err != nil {
		return 0, err
	}
	request = s.Registry.WithDefaults(request)
	if s.Pool != nil && !slices.Contains(s.GoHandlers, request.Handler) {
		handler, err := s.Pool.Describe(ctx, request.Handler)
		if err != nil {
			return 0, err
		}
		defaults := handler.Defaults
		request.MaxAttempts, request.Cost = min(max(defaults.MaxAttempts, 0), 255), defaults.Cost
		if defaults.GroupLimit > 0 {
			request.Group, request.GroupLimit = defaults.Group, defaults.GroupLimit
		}
	}
	return (*wpdb.DB)(s.DB).Dispatch(ctx, request)
}

// DeclaredLimits are those in today's code, which no worker may have stored yet: of the Go handlers,
// of those that have a stored limit, and of the named ones.
func (s *Site) DeclaredLimits(ctx context.Context, handlers ...string) (declared []rows.Rule, err error) {
	stored, err := admission.Rules(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	names := slices.Clone(s.GoHandlers)
	if s.Pool != nil {
		names = append(names, handlers...)
		for _, rule := range stored {
			names = append(names, rule.Handler)
			if rule.Source == rows.FromBoot {
				declared = append(declared, rows.Rule{Handler: rule.Handler, Source: rule.Source}) // unless it is declared below
			}
		}
		for name, limit := range s.Pool.Info().BootLimits {
			declared = append(declared, rows.Rule{Handler: name, Source: rows.FromBoot, Limit: limit})
		}
	}
	for _, name := range names {
		if handler, err := s.describe(ctx, name); err != nil {
			return nil, err
		} else if handler.Found {
			declared = append(declared, rows.Rule{Handler: name, Source: rows.FromConfig, Limit: handler.Settings.RateLimit})
		}
	}
	return declared, nil
}

// DeclaredQuotas are those that today's code gives the named handlers, which no worker may have stored yet.
func (s *Site) DeclaredQuotas(ctx context.Context, handlers ...string) (declared []admission.QuotaRule, err error) {
	for _, name := range handlers {
		if handler, err := s.describe(ctx, name); err != nil {
			return nil, err
		} else if handler.Found {
			declared = append(declared, admission.QuotaRule{Source: rows.FromConfig, Name: name, Quotas: handler.Quotas})
		}
	}
	return declared, nil
}

// CodeFor is what the program and the site say about a handler.
func (s *Site) CodeFor(ctx context.Context, name string) (code waiting.Code, err error) {
	if code.Rules, err = s.DeclaredLimits(ctx, name); err != nil {
		return code, err
	}
	if code.Quotas, err = s.DeclaredQuotas(ctx, name); err != nil {
		return code, err
	}
	// Without a boot, budgets that wp-config.php lacks may be a plugin's, and are left to what the fleet has stored.
	if constants := s.Info.Constants; s.Pool != nil || len(constants.QueueBudgets)+len(constants.GroupBudgets) > 0 {
		code.Budgets = &admission.Budgets{Queues: constants.QueueBudgets, Groups: constants.GroupBudgets}
	}
	if s.Info.Network != nil {
		if code.NetworkWorkers, err = s.NetworkTables().Workers(ctx); err != nil {
			return code, err
		}
	}
	handler, err := s.GoRunner().Describe(ctx, name)
	code.GoDefaults = handler.Defaults
	return code, err
}

// WarnOfUnknownHandlers catches a mistyped name, whose limit or quota would bind nothing. It needs the store.
func (s *Site) WarnOfUnknownHandlers(ctx context.Context, names ...string) {
	for _, name := range names {
		if known, askedPHP := s.knowsHandler(ctx, name); !known && askedPHP {
			s.Log.Warn("no handler or job has that name; check its spelling", "name", name)
		} else if !known {
			s.Log.Warn("no handler or job has that name; check its spelling", "name", name,
				"note", "PHP was not asked, since there is no --path or the site does not boot")
		}
	}
}

// knowsHandler boots the site only for a name that the program and the database do not know.
func (s *Site) knowsHandler(ctx context.Context, name string) (known, askedPHP bool) {
	if seen, err := admin.HasSeenHandler(ctx, s.DB, name); seen || err != nil || slices.Contains(s.GoHandlers, name) {
		return true, false
	}
	if s.HasWordPress && s.Pool == nil && !s.failedToBoot {
		s.failedToBoot = s.Boot(ctx, OneProcess()) != nil
	}
	if s.Pool == nil {
		return false, false
	}
	handler, _ := s.Pool.Describe(ctx, name)
	return handler.Found, true
}

// siteRunner gives Go handlers the database and the limiter of their job's site.
type siteRunner struct {
	attempt.Runner
	site    *wpdb.Site
	limiter *limiter.Limiter
}

func (r siteRunner) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	return r.Runner.Run(wpdb.NewContext(limiter.NewContext(ctx, r.limiter), r.site), job, start)
}
