package dashboard

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	runs "github.com/queuety-worker/queuety-worker/internal/history"
)

const (
	mostHooks = 500
	// ownersPatience is how long a page waits for PHP, and ownersMaxAge how long it keeps the answer.
	ownersPatience = 3 * time.Second
	ownersMaxAge   = 5 * time.Minute
)

type hookPage struct {
	Now     int64      `json:"now"`
	Problem string     `json:"problem"`
	Totals  []hookView `json:"totals"`
	Hooks   []hookView `json:"hooks"`
	// Others counts the matches that are left out.
	Others int `json:"others"`
	// Rules are those that bear on the hook or pattern that was asked for, its own first, even if that says nothing.
	Rules []ruleView `json:"rules,omitempty"`
}

type hookView struct {
	Name     string     `json:"name"`
	Kind     runs.Kind  `json:"kind"`
	Plugin   string     `json:"plugin"`
	Due      count      `json:"due"`
	Waited   *float64   `json:"waited"`
	Next     int64      `json:"next"`
	Running  int64      `json:"running"`
	Last     *runView   `json:"last"`
	Failures int64      `json:"failures"`
	PausedBy string     `json:"pausedBy"`
	Rules    []string   `json:"rules"`
	Waits    []waitView `json:"waits"`
}

type waitView struct {
	Subject string  `json:"subject"`
	For     float64 `json:"for"`
}

type ruleView struct {
	Pattern  string             `json:"pattern"`
	Paused   bool               `json:"paused"`
	Settings admin.HookSettings `json:"settings"`
	Text     string             `json:"text"`
}

func (d *dashboard) readHooks(ctx context.Context) (*admin.Hooks, error) {
	all, err := admin.ReadHooks(ctx, d.DB)
	if err != nil {
		return nil, err
	}
	if d.Owners != nil {
		all.NamePlugins(ctx, d.rememberedOwners)
	}
	return all, all.Explain(ctx, d.DB, d.network != nil)
}

// rememberedOwners is called under the lock of the cache of hooks.
func (d *dashboard) rememberedOwners(ctx context.Context, hooks []string) map[string]string {
	if d.ownersAsked.Allows("owners", ownersMaxAge) {
		ctx, cancel := context.WithTimeout(ctx, ownersPatience)
		defer cancel()
		d.owners = d.Owners(ctx, hooks)
	}
	return d.owners
}

// listHooks takes a hook's name or pattern, or else a text to look for in the names of hooks and plugins. With active it leaves out the quiet ones.
func (d *dashboard) listHooks(r *http.Request) (any, error) {
	pattern, err := hookIn(r)
	if err != nil {
		return nil, err
	}
	all, err := d.hooks.get(r.Context())
	if err != nil {
		return nil, err
	}
	search, onlyActive, most := strings.ToLower(strings.TrimSpace(r.FormValue("search"))), r.FormValue("active") != "", mostHooks
	if onlyActive {
		most = newestFailed
	}
	matches := slices.DeleteFunc(slices.Clone(all.All), func(h *admin.Hook) bool {
		return (pattern != "" && !admission.MatchesHook(pattern, h.Name)) || !strings.Contains(strings.ToLower(h.Name+"\n"+h.Plugin), search) ||
			(onlyActive && h.Due+h.Running+h.Failures == 0 && h.PausedBy() == "")
	})
	viewOf := func(h *admin.Hook) hookView { return hookOf(h, all.Now) }
	page := hookPage{
		Now: all.Now.Unix(), Problem: all.Problem, Hooks: convert(matches[:min(len(matches), most)], viewOf), Others: max(len(matches)-most, 0),
		Totals: convert(admin.Kinds, func(kind runs.Kind) hookView { return viewOf(new(all.Total(kind))) }),
	}
	if pattern != "" {
		page.Rules = convert(all.RulesAround(pattern), func(rule admission.HookRule) ruleView {
			return ruleView{rule.Pattern, rule.Paused, admin.SettingsOf(rule), admin.SettingsOf(rule).String()}
		})
	}
	return page, nil
}

func hookIn(r *http.Request) (string, error) {
	if r.FormValue("hook") == "" {
		return "", nil
	}
	return admin.ParseHook(r.FormValue("hook"))
}

func hookOf(h *admin.Hook, now time.Time) hookView {
	view := hookView{
		Name: h.Name, Kind: h.Kind, Plugin: h.Plugin, Due: count{h.Due, h.MoreDue}, Waited: seconds(h.Wait(now)), Next: unix(&h.NextAt, 0),
		Running: h.Running, Failures: h.Failures, PausedBy: h.PausedBy(), Rules: append([]string{}, h.DescribeRules()...),
		Waits: convert(h.Waits, func(wait admin.HookWait) waitView { return waitView{wait.Subject, wait.For.Seconds()} }),
	}
	if h.Last != nil {
		view.Last = new(runOf(admin.Run{Run: h.Last}))
	}
	return view
}

func seconds(d time.Duration, isKnown bool) *float64 {
	if !isKnown {
		return nil
	}
	return new(d.Seconds())
}

// hookRequest has the name in its body, as a queue's.
type hookRequest struct {
	Hook string
	admin.HookSettings
}

func (d *dashboard) onHook(change func(context.Context, *database.DB, string) (admin.Change, error)) http.HandlerFunc {
	return d.changeHook(func(ctx context.Context, asked hookRequest) (admin.Change, error) {
		return change(ctx, d.DB, asked.Hook)
	})
}

func (d *dashboard) setHook(ctx context.Context, asked hookRequest) (admin.Change, error) {
	return admin.SetHook(ctx, d.DB, asked.Hook, asked.HookSettings)
}

func (d *dashboard) changeHook(change func(context.Context, hookRequest) (admin.Change, error)) http.HandlerFunc {
	return d.action(func(r *http.Request) (_ string, err error) {
		var asked hookRequest
		if json.NewDecoder(io.LimitReader(r.Body, mostBodyBytes)).Decode(&asked) != nil {
			return "", refuse(http.StatusBadRequest, `The body must name a hook, as in {"hook":"feed_*"}.`)
		}
		if asked.Hook, err = admin.ParseHook(asked.Hook); err != nil {
			return "", err
		}
		return describe(change(r.Context(), asked))
	})
}

func describe(change admin.Change, err error) (string, error) {
	return strings.Join(append([]string{change.Done}, convert(change.Warnings, sentence)...), " "), err
}

// sentence makes one of a warning or an error.
func sentence(text string) string {
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}
