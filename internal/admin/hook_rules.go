package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// Change is what to tell the operator who has made one: what was done, and what may surprise.
type Change struct {
	Done     string
	Warnings []string
}

func (c *Change) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// Refusal is why a change was not made, as opposed to trouble with the database.
type Refusal string

func (r Refusal) Error() string {
	return string(r)
}

func refuse(format string, args ...any) error {
	return Refusal(fmt.Sprintf(format, args...))
}

// ParseHook checks a hook's name, which may end in *.
func ParseHook(given string) (string, error) {
	switch pattern := strings.TrimSpace(given); {
	case pattern == "":
		return "", refuse("the hook's name is empty; '*' stands for all hooks")
	case len(pattern) > database.ClassBytes || words.Printable(pattern) != pattern:
		return "", refuse("the hook's name is %.80q, but must be up to %d bytes of printable text", given, database.ClassBytes)
	case strings.Contains(pattern[:len(pattern)-1], "*"):
		return "", refuse("the hook's name is %q, but * may stand only at its end", given)
	default:
		return pattern, nil
	}
}

// UnknownHook is the warning for a pattern that KnowsHook does not know.
func UnknownHook(pattern string) string {
	return fmt.Sprintf("no event, action or run matches '%s' now; check its spelling and letter case in the list of hooks", pattern)
}

// changeRule warns of a pattern that matches nothing. Its rule is stored all the same, since the hook may come later.
func changeRule(ctx context.Context, db *database.DB, pattern string, change func(*admission.HookRule)) (c Change, err error) {
	known, err := KnowsHook(ctx, db, pattern)
	if err != nil {
		return c, err
	} else if !known {
		c.Warnings = append(c.Warnings, UnknownHook(pattern))
	}
	return c, admission.ChangeHookRule(ctx, db, pattern, change)
}

// PauseHook keeps all workers from starting the events and actions that match a pattern.
func PauseHook(ctx context.Context, db *database.DB, pattern string) (Change, error) {
	c, err := changeRule(ctx, db, pattern, func(rule *admission.HookRule) { rule.Paused = true })
	c.Done = fmt.Sprintf("Hook '%s' paused.", pattern)
	return c, err
}

// ResumeHook ends the pause of exactly that pattern, and names the others that still hold any of its hooks.
func ResumeHook(ctx context.Context, db *database.DB, pattern string) (c Change, err error) {
	wasPaused := false
	if err := admission.ChangeHookRule(ctx, db, pattern, func(rule *admission.HookRule) { wasPaused, rule.Paused = rule.Paused, false }); err != nil {
		return c, err
	}
	rules, err := admission.ReadHookRules(ctx, db)
	for _, other := range rules {
		if other.Paused && overlaps(other.Pattern, pattern) {
			c.warn("the pause of '%s' still holds; resume that too", other.Pattern)
			if !wasPaused {
				return c, refuse("'%s' has no pause of its own, but '%s' is paused; resume that", pattern, other.Pattern)
			}
		}
	}
	if !wasPaused {
		c.warn("'%s' was not paused; check its name in the list of hooks", pattern)
	}
	c.Done = fmt.Sprintf("Hook '%s' resumed.", pattern)
	if len(c.Warnings) > 0 && wasPaused {
		c.Done = fmt.Sprintf("Ended the pause of '%s'.", pattern)
	}
	return c, err
}

func overlaps(a, b string) bool {
	return admission.MatchesHook(a, b) || admission.MatchesHook(b, a)
}

// HookSettings are those of a rule as people type them. An empty one is not set.
type HookSettings struct {
	Concurrent string `json:"concurrent"`
	Attempts   string `json:"attempts"`
	Backoff    string `json:"backoff"`
	Timeout    string `json:"timeout"`
}

// longestSetting keeps a backoff within the time that the history remembers.
const longestSetting = 7 * 24 * time.Hour

// DefaultSetting takes a setting out of its rule.
const DefaultSetting = "default"

// SettingsOf spells those of a rule.
func SettingsOf(rule admission.HookRule) (s HookSettings) {
	if rule.Concurrent > 0 {
		s.Concurrent = strconv.Itoa(rule.Concurrent)
	}
	if rule.Attempts > 0 {
		s.Attempts = strconv.Itoa(rule.Attempts)
	}
	if rule.Backoff > 0 {
		s.Backoff = policy.FormatDuration(rule.Backoff)
	}
	if rule.Timeout > 0 {
		s.Timeout = policy.FormatDuration(rule.Timeout)
	}
	return s
}

func (s HookSettings) String() string {
	var set []string
	for _, one := range [][2]string{{"concurrent", s.Concurrent}, {"attempts", s.Attempts}, {"backoff", s.Backoff}, {"timeout", s.Timeout}} {
		if one[1] != "" {
			set = append(set, one[0]+"="+one[1])
		}
	}
	return strings.Join(set, " ")
}

// Check says what is wrong with any of them.
func (s HookSettings) Check() error {
	return s.apply(&admission.HookRule{})
}

func (s HookSettings) apply(rule *admission.HookRule) error {
	count := func(what string, most int) func(string) (int, error) {
		return func(value string) (int, error) {
			if n, err := strconv.Atoi(value); err == nil && n >= 1 && n <= most {
				return n, nil
			}
			return 0, refuse("%s is %.80q, but must be a whole number from 1 to %d, or %s", what, value, most, DefaultSetting)
		}
	}
	length := func(what string) func(string) (time.Duration, error) {
		return func(value string) (time.Duration, error) {
			if d, err := policy.ParseDuration(what, value); err == nil && d >= time.Second && d <= longestSetting {
				return d.Truncate(time.Millisecond), nil
			}
			return 0, refuse("%s is %.80q, but must be a time from 1s to 7d, such as 90s or 10m, or %s", what, value, DefaultSetting)
		}
	}
	return cmp.Or(
		setTo(&rule.Concurrent, s.Concurrent, count("concurrent", 100_000)), setTo(&rule.Attempts, s.Attempts, count("attempts", 255)),
		setTo(&rule.Backoff, s.Backoff, length("backoff")), setTo(&rule.Timeout, s.Timeout, length("timeout")))
}

func setTo[T any](setting *T, value string, parse func(string) (T, error)) (err error) {
	switch value = strings.TrimSpace(value); strings.ToLower(value) {
	case "":
	case DefaultSetting:
		*setting = *new(T)
	default:
		*setting, err = parse(value)
	}
	return err
}

// SetHook changes the settings that are given, and leaves the pattern's others.
func SetHook(ctx context.Context, db *database.DB, pattern string, settings HookSettings) (Change, error) {
	if err := settings.Check(); err != nil {
		return Change{}, err
	}
	var now HookSettings
	c, err := changeRule(ctx, db, pattern, func(rule *admission.HookRule) {
		_ = settings.apply(rule) // they have been checked
		now = SettingsOf(*rule)
	})
	if err != nil {
		return c, err
	}
	rules, err := admission.ReadHookRules(ctx, db)
	if now.Backoff != "" && rules.For(pattern).Attempts < 2 {
		c.warn("the backoff has no effect without 2 attempts or more")
	}
	c.Done = fmt.Sprintf("Hook '%s' has %s.", pattern, cmp.Or(now.String(), "no settings of its own"))
	return c, err
}

// UnsetHook removes the settings of exactly that pattern. Its pause stays.
func UnsetHook(ctx context.Context, db *database.DB, pattern string) (c Change, err error) {
	var before admission.HookRule
	if err := admission.ChangeHookRule(ctx, db, pattern, func(rule *admission.HookRule) {
		before, *rule = *rule, admission.HookRule{Pattern: rule.Pattern, Paused: rule.Paused, Broken: rule.Broken}
	}); err != nil {
		return c, err
	}
	rules, err := admission.ReadHookRules(ctx, db)
	for _, other := range rules {
		if settings := SettingsOf(other).String(); settings != "" && overlaps(other.Pattern, pattern) {
			c.warn("'%s' still has %s", other.Pattern, settings)
		}
	}
	if before.Paused {
		c.warn("'%s' is still paused; resume it", pattern)
	}
	removed := SettingsOf(before).String()
	if removed == "" {
		return c, errors.Join(err, refuse("%s", strings.Join(append([]string{"'" + pattern + "' has no settings of its own"}, c.Warnings...), "; ")))
	}
	c.Done = fmt.Sprintf("Removed %s from '%s'.", removed, pattern)
	return c, err
}

// DescribeRules returns a phrase for each rule and quota of the hook. A rule that is not its own is given with its pattern.
func (h *Hook) DescribeRules() (phrases []string) {
	for _, rule := range h.Rules {
		phrase := SettingsOf(rule).String()
		if rule.Paused {
			phrase = strings.TrimSpace("paused " + phrase)
		}
		if phrase != "" && rule.Pattern != h.Name {
			phrase += " (" + rule.Pattern + ")"
		}
		if phrase != "" {
			phrases = append(phrases, phrase)
		}
	}
	for _, quota := range h.Quotas {
		phrases = append(phrases, "quota "+quota)
	}
	return phrases
}

// RulesAround returns the rule of exactly that pattern, which may say nothing, and then the operator's others that share a hook with it.
func (all *Hooks) RulesAround(pattern string) admission.HookRules {
	around := admission.HookRules{{Pattern: pattern}}
	for _, rule := range all.rules {
		if rule.Pattern == pattern {
			around[0] = rule
		} else if overlaps(rule.Pattern, pattern) && (rule.Paused || SettingsOf(rule) != HookSettings{}) {
			around = append(around, rule)
		}
	}
	return around
}
