package app

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

func commonFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("path", "the `FOLDER` of the site (default: the site that the current folder is in)"),
		textFlag("url", "the `ADDRESS` of one site of a network"),
		textFlag("php", "the PHP `BINARY` (default: php)"),
		textFlag("dsn", "the database, as `user:password@tcp(host:3306)/name`; without --path, no PHP is used"),
		textFlag("tls-ca", "reach the database over TLS, and trust only the authority in this PEM `FILE`"),
		textFlag("table-prefix", "WordPress's table `PREFIX` (default: the site's, or wp_)"),
		textFlag("table-names", "renamed tables, as `jobs=wp_tasks,logs=wp_task_log` (default: the site's)"),
		switchFlag("allow-root", "do not warn about running the site's PHP as root"),
		textFlag("log-format", "the `FORMAT` of the log on standard error: text or json (default: text, shortened on a terminal)"),
		switchFlag("quiet", "print errors only"),
		switchFlag("debug", "also log the details that help to find a fault"),
	}
}

func environmentName(flag string) []string {
	return []string{"QUEUETY_WORKER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// textFlag has no default, so that an empty environment variable means the same as none.
// Numbers are text too, because the library would read 010 as eight.
func textFlag(name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, EnvVars: environmentName(name)}
}

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, EnvVars: environmentName(name), DisableDefaultText: true}
}

func text(c *cli.Context, flag string) string {
	return strings.TrimSpace(c.String(flag))
}

// list splits at commas, and drops spaces and empty entries.
func list(value string) []string {
	var entries []string
	for entry := range strings.SplitSeq(value, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// queues reads --queue. A queue that is named twice keeps its first place.
func queues(c *cli.Context) []string {
	var names []string
	for _, name := range list(c.String("queue")) {
		if !rows.HasQueue(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func parseCount(what, value string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is %q, but must be a whole number from %d to %d", what, value, least, most)
	}
	return n, nil
}

// parseChoice accepts any letter case, and an empty value.
func parseChoice(what, value string, choices ...string) (string, error) {
	if choice := strings.ToLower(value); choice == "" || slices.Contains(choices, choice) {
		return choice, nil
	}
	last := len(choices) - 1
	return "", fmt.Errorf("%s is %q, but must be %s or %s", what, value, strings.Join(choices[:last], ", "), choices[last])
}

// parseID also accepts #42, which is how the commands print an id.
func parseID(what, value string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(strings.TrimSpace(value), "#"), 10, 64)
	if err != nil || id < 1 {
		return 0, fmt.Errorf("%s is %q, but must be a whole number from 1, such as 42", what, withoutLogin(value))
	}
	return id, nil
}

// optionalID is 0 for a flag that was left out.
func optionalID(c *cli.Context, flag string) (int64, error) {
	if text(c, flag) == "" {
		return 0, nil
	}
	return parseID("--"+flag, text(c, flag))
}

var parseDuration = policy.ParseDuration

// parseSwitch spells the value of a switch as the library wants it.
func parseSwitch(what, value string) (string, error) {
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "1", "t", "true", "yes", "on":
		return "true", nil
	case "", "0", "f", "false", "no", "off":
		return "false", nil
	}
	return "", fmt.Errorf("%s is %q, but must be true or false", what, value)
}

// prepareEnvironment respells the variables of switches, and drops those that the command line overrules.
func prepareEnvironment(commands []*cli.Command, args []string) error {
	typed := func(flag string) bool { return countFlag(args, flag) > 0 }
	var errs []error
	for flag, rivals := range map[string][]string{"workers": {"min-workers", "max-workers"}, "min-workers": {"workers"}, "max-workers": {"workers"}} {
		if slices.ContainsFunc(rivals, typed) {
			errs = append(errs, os.Unsetenv(environmentName(flag)[0]))
		}
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		flag, ours := strings.CutPrefix(name, environmentName("")[0])
		if !ours {
			continue
		}
		if _, isSwitch := findFlag(commands, strings.ToLower(strings.ReplaceAll(flag, "_", "-"))).(*cli.BoolFlag); isSwitch {
			value, err := parseSwitch(name, value)
			errs = append(errs, err, os.Setenv(name, value))
		}
	}
	return errors.Join(errs...)
}
