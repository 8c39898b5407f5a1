package app

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

func hookLogCommand() *cli.Command {
	return command{
		name: "log", usage: "show the newest runs of events and actions, and why a late one was late", arguments: []string{"[HOOK]"},
		example: "hook log woocommerce_deliver_webhook_async --search=4711",
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "failed", Usage: "only runs that failed, were stopped or were lost", DisableDefaultText: true},
			&cli.StringFlag{Name: "search", Usage: "only runs with this `TEXT` in their arguments, error or output, in any letter case"},
			textFlag("before", "only runs with a lower `ID`, for the next page"),
			textFlag("limit", "at most `N` runs (default: 50)"),
			networkFlag("show them for"), formatFlag(),
		},
		action: tabulatedBySite(listRuns, nil),
	}.build()
}

func parseRunQuery(c *cli.Context) (admin.RunQuery, error) {
	query := admin.RunQuery{Failed: c.Bool("failed"), Search: text(c, "search")}
	var badHook, badBefore, badLimit error
	query.Hook, badHook = optionalHook(c)
	query.Before, badBefore = optionalID(c, "before")
	query.Limit, badLimit = parseLimit(c)
	if !utf8.ValidString(query.Search) {
		return query, errors.New("--search must be UTF-8")
	}
	return query, cmp.Or(badHook, badBefore, badLimit)
}

// excerptBytes is how much of a text people see in a list.
const excerptBytes = 80

func listRuns(c *cli.Context, conn *connection) (*table, error) {
	query, err := parseRunQuery(c)
	if err == nil {
		err = conn.site.OpenAnyTables(c.Context)
	}
	if err != nil {
		return nil, err
	}
	found, err := admin.SearchRuns(c.Context, conn.site.DB, query, searchTime)
	result := &table{whenEmpty: "No runs found.", columns: []string{
		"id", "hook", "kind", "outcome", "attempt", "started_at", "duration", "waited", "waited_for", "arguments", "error",
	}}
	switch {
	case found.OutOfTime:
		result.whenEmpty = fmt.Sprintf("No runs found from #%d up.", found.Next)
		conn.site.Log.Warn(fmt.Sprintf("the search stopped at run #%d; for the older runs, add --before=%[1]d", found.Next))
	case found.Next != 0:
		conn.site.Log.Info(fmt.Sprintf("more runs match; for the next page, add --before=%d", found.Next))
	case err == nil && len(found.Runs) == 0 && query.Hook != "" && !c.Bool("network"):
		if known, err := admin.KnowsHook(c.Context, conn.site.DB, query.Hook); !known && err == nil {
			conn.log.Warn(admin.UnknownHook(query.Hook))
		}
	}
	excerpt := func(text string) any {
		if text == "" {
			return nil
		}
		return spelled{admin.FirstLine(text, excerptBytes), text}
	}
	for _, run := range found.Runs {
		arguments, _ := run.ArgumentsText()
		result.add(run.ID, run.Hook, run.Kind, run.Outcome, run.Attempt, utcCell(run.StartedAt), spanCell(run.Duration()),
			spanCell(run.Wait()), nonZero(run.WaitedFor), excerpt(arguments), excerpt(run.Failure.Message))
	}
	return result, err
}

func hookInspectCommand() *cli.Command {
	return command{
		name: "inspect", usage: "show one run whole: its arguments, error, trace, output and memory", arguments: []string{"RUN"},
		example: "hook inspect 42", flags: []cli.Flag{formatFlag()},
		action: func(c *cli.Context) error {
			format, err := parseFormat(c)
			if err != nil {
				return err
			}
			return onEach("RUN", "run", withAnyTables, func(c *cli.Context, conn *connection, id int64) error {
				run, err := admin.ReadRun(c.Context, conn.site.DB, id)
				switch {
				case err != nil:
					return err
				case format == "json":
					return json.NewEncoder(c.App.Writer).Encode(runTable(run).objects()[0])
				case format == "csv":
					return runTable(run).writeCSV(c.App.Writer)
				}
				return writeRun(c.App.Writer, run)
			})(c)
		},
	}.build()
}

// runTexts are the columns of runTable that may have many lines.
var runTexts = []string{"arguments", "error", "trace", "printed"}

func runTable(run admin.Run) *table {
	arguments, _ := run.ArgumentsText()
	result := &table{columns: append([]string{
		"id", "hook", "kind", "plugin", "group", "action_id", "outcome", "attempt", "retry_id", "due_at", "started_at", "ended_at",
		"duration", "waited", "waited_for", "memory_kb", "error_class",
	}, runTexts...)}
	result.add(run.ID, run.Hook, run.Kind, nonZero(run.Plugin), nonZero(run.Group), nonZero(run.ActionID), run.Outcome, run.Attempt, nonZero(run.RetryID),
		utcCell(run.DueAt), utcCell(run.StartedAt), utcCell(run.EndedAt), spanCell(run.Duration()), spanCell(run.Wait()), nonZero(run.WaitedFor),
		cell(run.MemoryKB), nonZero(run.Failure.Class), nonZero(arguments), nonZero(run.Failure.Message), nonZero(run.Failure.Trace), nonZero(run.Printed))
	return result
}

// writeRun indents the texts, so that none of their lines can pass for one of ours.
func writeRun(to io.Writer, run admin.Run) error {
	whole := runTable(run)
	var lines []string
	for i, value := range whole.rows[0] {
		switch label := heading(whole.columns[i]) + ":"; {
		case value == nil:
		case slices.Contains(runTexts, whole.columns[i]):
			lines = append(lines, "", label)
			for line := range strings.Lines(fmt.Sprint(value)) {
				lines = append(lines, "  "+strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
			}
		default:
			lines = append(lines, fmt.Sprintf("%-14s%v", label, value))
		}
	}
	if run.Arguments == nil {
		lines = append(lines, "", "Its arguments were not kept.")
	}
	for i, line := range lines {
		lines[i] = words.Printable(line)
	}
	_, err := fmt.Fprintln(to, strings.Join(lines, "\n"))
	return err
}
