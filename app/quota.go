package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

func (p *program) quotaCommands() *cli.Command {
	// It has no environment variable, since an empty key is not the same as none.
	keyFlag := func() []cli.Flag {
		return []cli.Flag{&cli.StringFlag{Name: "key", Usage: "only this `VALUE` of the field that --per names (default: all keys)"}}
	}
	return group("quota", "see and set quotas, which count as an outside API does",
		command{
			name: "list", usage: "show each quota and the use of its keys", example: "quota list --format=json",
			flags: []cli.Flag{formatFlag()}, action: tabulated(bootedIfAble, p.listQuotas),
		}.build(),
		command{
			name: "set", usage: "define a quota for all workers, whatever the code says", arguments: []string{"NAME", "MAX/WINDOW..."},
			example: "quota set mailchimp 40/10s 10000/1d --handlers=sync_member,add_tag --per=account --units=recipients",
			flags: []cli.Flag{
				textFlag("handlers", "the `HANDLERS` that share it, beside those that declare it"),
				textFlag("hooks", "the `HOOKS` of events and actions that share it, each of which may end in *"),
				textFlag("per", "count each value of this payload `FIELD` separately, such as shop.id"),
				textFlag("units", "a job takes the number in this payload `FIELD`, or the length of its list (default: 1)"),
				textFlag("concurrent", "run at most `N` jobs of a key at once"),
			},
			action: p.setQuota,
		}.build(),
		command{
			name: "unset", usage: "remove a quota's stored definition", arguments: []string{"NAME"}, example: "quota unset mailchimp",
			action: connected(withAnyTables(unsetQuota)),
		}.build(),
		command{
			name: "hold", usage: "start none of a quota's jobs for a time", arguments: []string{"NAME", "TIME"},
			example: "quota hold mailchimp 5m --key=acme", flags: keyFlag(), action: holdQuota,
		}.build(),
		command{
			name: "release", usage: "end the holds of a quota, or of a handler or a hook that has none", arguments: []string{"NAME"},
			example: "quota release mailchimp --key=acme", flags: keyFlag(), action: connected(withAnyTables(releaseQuota)),
		}.build(),
	)
}

func (p *program) setQuota(c *cli.Context) error {
	words := c.Args().Slice()
	for _, flag := range []string{"per", "units", "concurrent"} {
		if value := text(c, flag); value != "" {
			words = append(words, "--"+flag+"="+value)
		}
	}
	quota, err := policy.ParseQuota(words)
	if err != nil {
		return err
	}
	rule := admission.QuotaRule{Source: rows.FromOperator, Name: quota.Name, Quotas: []policy.Quota{quota}, Handlers: list(c.String("handlers"))}
	if rule.Hooks, err = parseQuotaHooks(c, quota); err != nil {
		return err
	}
	return connected(withAnyTables(func(c *cli.Context, conn *connection) error {
		for _, handler := range rule.Handlers {
			if conn.site.IsOnlyAHook(c.Context, handler) {
				return isAHook(handler, "handler", "quota set "+strings.Join(c.Args().Slice(), " ")+" --hooks="+shellWord(handler))
			}
		}
		before, err := storedQuotas(c.Context, conn, quota.Name)
		if err != nil {
			return err
		}
		if err := admission.SaveQuotaRule(c.Context, conn.site.DB, rule); err != nil {
			return err
		}
		conn.succeed("Set the quota %s.", describeQuota(rule, quota.Name))
		for _, old := range before {
			if describeQuota(old, quota.Name) != describeQuota(rule, quota.Name) {
				conn.say("That takes the place of %s (source: %s).", describeQuota(old, quota.Name), old.Source)
			}
		}
		if len(rule.Handlers)+len(rule.Hooks) == 0 && !slices.ContainsFunc(before, isDeclared) {
			conn.log.Warn("no handler is known to declare this quota, so it may hold nothing; name them with --handlers, or hooks with --hooks")
		}
		for _, pattern := range rule.Hooks {
			if known, err := admin.KnowsHook(c.Context, conn.site.DB, pattern); !known && err == nil {
				conn.log.Warn(admin.UnknownHook(pattern))
			}
		}
		conn.site.WarnOfUnknownHandlers(c.Context, rule.Handlers...)
		return nil
	}))(c)
}

func parseQuotaHooks(c *cli.Context, quota policy.Quota) (patterns []string, err error) {
	for _, given := range list(c.String("hooks")) {
		pattern, err := admin.ParseHook(given)
		if err != nil {
			return nil, fmt.Errorf("--hooks: %w", err)
		}
		patterns = append(patterns, pattern)
	}
	if len(patterns) > 0 && quota.Per+quota.Units != "" {
		return nil, errors.New("--per and --units read a job's payload, which events and actions do not have; leave them out, or give --hooks a quota of its own")
	}
	return patterns, nil
}

func isDeclared(rule admission.QuotaRule) bool {
	return rule.Source == rows.FromConfig
}

// storedQuotas returns the rules that define a name.
func storedQuotas(ctx context.Context, conn *connection, name string) ([]admission.QuotaRule, error) {
	rules, _, err := admission.QuotaRules(ctx, conn.site.DB)
	return slices.DeleteFunc(rules, func(rule admission.QuotaRule) bool { return !slices.ContainsFunc(rule.Quotas, isNamed(name)) }), err
}

func isNamed(name string) func(policy.Quota) bool {
	return func(q policy.Quota) bool { return q.Name == rows.Fold(strings.TrimSpace(name)) }
}

func describeQuota(rule admission.QuotaRule, name string) string {
	described := rule.Quotas[slices.IndexFunc(rule.Quotas, isNamed(name))].String()
	if isDeclared(rule) {
		return described + " of " + rule.Name
	} else if len(rule.Handlers) > 0 {
		described += " --handlers=" + strings.Join(rule.Handlers, ",")
	}
	if len(rule.Hooks) > 0 {
		described += " --hooks=" + strings.Join(rule.Hooks, ",")
	}
	return described
}

func noSuchQuota(name string) error {
	return fmt.Errorf("no quota %q is stored; see `quota list`", name)
}

// unsetQuota removes the operator's definition, or else what handlers have declared, since they may be gone.
func unsetQuota(c *cli.Context, conn *connection) error {
	name := c.Args().First()
	rules, err := storedQuotas(c.Context, conn, name)
	if len(rules) == 0 {
		return cmp.Or(err, noSuchQuota(name))
	}
	operators := slices.DeleteFunc(slices.Clone(rules), isDeclared)
	inCode := len(operators) < len(rules)
	if len(operators) > 0 {
		rules = operators
	}
	for _, rule := range rules {
		described := describeQuota(rule, name)
		rule.Quotas = slices.DeleteFunc(rule.Quotas, isNamed(name))
		if err := admission.SaveQuotaRule(c.Context, conn.site.DB, rule); err != nil {
			return err
		}
		conn.succeed("Removed the quota %s.", described)
	}
	if inCode {
		conn.say("It still holds for the handlers whose code declares it.")
	}
	return nil
}

// listedKey matches a long key as `quota list` shows it.
var listedKey = regexp.MustCompile(`(?s)^.{0,80}…[0-9a-f]{64}$`)

// heldBucket returns what hold and release are about, and how to call it.
func heldBucket(c *cli.Context, conn *connection) (rows.Bucket, string, error) {
	name, key := rows.Fold(strings.TrimSpace(c.Args().First())), c.String("key")
	rules, err := storedQuotas(c.Context, conn, name)
	hasKeys := func(q policy.Quota) bool { return q.Name == name && q.Per != "" }
	switch {
	case len(rules) == 0:
		return "", "", cmp.Or(err, noSuchQuota(c.Args().First()))
	case !c.IsSet("key"):
		return admission.QuotaBucket(name), "the quota " + name, nil
	case !slices.ContainsFunc(rules, func(rule admission.QuotaRule) bool { return slices.ContainsFunc(rule.Quotas, hasKeys) }):
		return "", "", fmt.Errorf("the quota %s has no --per, and so no keys; leave out --key", name)
	case !listedKey.MatchString(key):
		key = policy.ShortKey(key)
	}
	return admission.KeyBucket(name, key), fmt.Sprintf("the key %q of the quota %s", key, name), nil
}

func holdQuota(c *cli.Context) error {
	length, err := parseDuration("TIME", c.Args().Get(1))
	if err != nil || length < time.Millisecond || length > policy.LongestWindow {
		return cmp.Or(err, fmt.Errorf("TIME is %q, but must be from 1ms to 366d", c.Args().Get(1)))
	}
	return connected(withAnyTables(func(c *cli.Context, conn *connection) error {
		bucket, subject, err := heldBucket(c, conn)
		if err == nil {
			err = admission.Hold(c.Context, conn.site.DB, bucket, length)
		}
		return conn.confirm(err, "Holding %s for at least %s.", subject, policy.FormatDuration(length))
	}))(c)
}

func releaseQuota(c *cli.Context, conn *connection) error {
	name := strings.TrimSpace(c.Args().First())
	bucket, subject, unknown := heldBucket(c, conn)
	if unknown != nil && c.IsSet("key") {
		return unknown
	} else if unknown != nil {
		bucket, subject = admission.HandlerBucket(name), "the handler "+name
	}
	released, err := admission.Release(c.Context, conn.site.DB, bucket, bucket)
	if err == nil && unknown != nil && released == 0 {
		bucket, subject = admission.HookBucket(name), "the hook "+name
		released, err = admission.Release(c.Context, conn.site.DB, bucket, bucket)
	}
	if err == nil && unknown == nil && !c.IsSet("key") {
		var keys int64
		first, last := admission.KeyBuckets(rows.Fold(name))
		keys, err = admission.Release(c.Context, conn.site.DB, first, last)
		released += keys
	}
	if err != nil || (released == 0 && unknown != nil) {
		return cmp.Or(err, unknown)
	}
	conn.succeed("Ended %s of %s.", words.Count(released, "hold", "holds"), subject)
	return nil
}

// declaredQuotas are those of the Go handlers, and of the handlers that have pending jobs.
func (p *program) declaredQuotas(ctx context.Context, conn *connection) ([]admission.QuotaRule, error) {
	if conn.site.Store == nil {
		return nil, nil
	}
	pending, err := admin.CountPending(ctx, conn.site.DB)
	if err != nil {
		return nil, err
	}
	return conn.site.DeclaredQuotas(ctx, slices.Concat(p.goHandlers, slices.Collect(maps.Keys(pending)))...)
}

func (p *program) listQuotas(c *cli.Context, conn *connection) (*table, error) {
	if err := conn.site.OpenAnyTables(c.Context); err != nil {
		return nil, err
	}
	declared, err := p.declaredQuotas(c.Context, conn)
	if err != nil {
		return nil, err
	}
	usages, err := waiting.Quotas(c.Context, conn.site.Limiter, conn.site.Store, declared)
	if err != nil {
		return nil, err
	}

	result := &table{whenEmpty: "No quota is defined.", columns: []string{
		"quota", "source", "handlers", "per", "units", "concurrent", "key", "max", "window", "used", "running", "waits_for", "frees_in", "hooks",
		"pending", "next_units", "hold",
	}}
	for _, usage := range usages {
		if usage.Malformed != "" {
			conn.log.Warn("jobs wait for their quota to be mended", "handlers", strings.Join(usage.Handlers, ","), "cause", usage.Malformed)
		}
		if usage.More {
			conn.log.Warn("only the keys that are held or were used last are listed", "quota", usage.Name, "listed", len(usage.Keys))
		}
		for _, key := range usage.Keys {
			for i, w := range usage.Windows {
				result.add(usage.Name, usage.Source, strings.Join(usage.Handlers, ","), nonZero(usage.Per), nonZero(usage.Units), nonZero(usage.Concurrent),
					nonZero(key.Key), w.Max, w.Length.Seconds(), key.Used[i], key.Running, nonZero(key.Cause), policy.WholeSeconds(key.Wait),
					nonZero(strings.Join(usage.Hooks, ",")), usage.Pending, nonZero(key.NextUnits), nonZero(key.Hold.Sentence()))
			}
		}
	}
	return result, nil
}
