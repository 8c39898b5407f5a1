package app

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

func hookListCommand() *cli.Command {
	return command{
		name: "list", usage: "show each hook: what is due, why it waits, how it last ran, and its rules", arguments: []string{"[HOOK]"},
		example: "hook list 'woocommerce_*'", flags: []cli.Flag{networkFlag("list them for"), formatFlag()}, action: tabulatedBySite(listHooks, nil),
	}.build()
}

func listHooks(c *cli.Context, conn *connection) (*table, error) {
	pattern, err := optionalHook(c)
	if err == nil {
		err = conn.site.OpenAnyTables(c.Context)
	}
	if err != nil {
		return nil, err
	}
	hooks, err := conn.site.ExplainHooks(c.Context)
	if err != nil {
		return nil, err
	} else if hooks.Problem != "" {
		conn.log.Warn(hooks.Problem)
	}
	hooks.All = slices.DeleteFunc(hooks.All, func(h *admin.Hook) bool { return pattern != "" && !admission.MatchesHook(pattern, h.Name) })
	if !c.Bool("network") { // where it would boot every site
		hooks.NamePlugins(c.Context, conn.site.OwnersOf)
	}

	result := &table{whenEmpty: "No hooks found.", columns: []string{
		"hook", "kind", "plugin", "due", "oldest_wait", "next_run", "running", "last_run", "last_outcome", "last_duration", "failures", "rules", "waits_for",
	}}
	for _, h := range hooks.All {
		last := []any{nil, nil, nil}
		if h.Last != nil {
			last = []any{relativeCell("%s ago", h.Last.StartedAt, hooks.Now), h.Last.Outcome, spanCell(admin.Run{Run: h.Last}.Duration())}
		}
		result.add(slices.Concat(
			[]any{h.Name, nonZero(h.Kind), nonZero(h.Plugin), countCell(h.Due, h.MoreDue), spanCell(h.Wait(hooks.Now)), relativeCell("in %s", h.NextAt, hooks.Now), h.Running},
			last, []any{h.Failures, nonZero(strings.Join(h.DescribeRules(), ", ")), nonZero(describeWaits(h.Waits))})...)
	}
	return result, nil
}

func describeWaits(waits []admin.HookWait) string {
	phrases := make([]string, len(waits))
	for i, wait := range waits {
		if phrases[i] = wait.Subject; wait.For > 0 {
			phrases[i] += ", for " + words.Duration(wait.For)
		}
	}
	return strings.Join(phrases, "; ")
}

// countCell marks a count that has stopped.
func countCell(n int64, hasMore bool) any {
	if hasMore {
		return spelled{fmt.Sprint(n, "+"), n}
	}
	return n
}

// spanCell is in seconds for programs.
func spanCell(d time.Duration, isKnown bool) any {
	if !isKnown {
		return nil
	}
	return spelled{words.Duration(d), d.Round(time.Millisecond).Seconds()}
}

// utcCell names its zone.
func utcCell(at time.Time) any {
	if at.IsZero() {
		return nil
	}
	return spelled{at.UTC().Format(time.DateTime) + " UTC", at.UTC().Format(time.RFC3339)}
}

// relativeCell is utcCell for programs. The format spells the distance for people.
func relativeCell(format string, at, now time.Time) any {
	if at.IsZero() {
		return nil
	}
	distance := max(at.Sub(now).Abs().Round(time.Second), time.Second)
	return spelled{fmt.Sprintf(format, words.Duration(distance)), at.UTC().Format(time.RFC3339)}
}
