package app

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/words"
)

// table is a command's result. A nil cell has no value.
type table struct {
	// columns are the keys of the JSON form, and give the headings.
	columns []string
	rows    [][]any
	// whenEmpty, if set, is what people read in place of bare headings.
	whenEmpty string
}

func (t *table) add(cells ...any) {
	t.rows = append(t.rows, cells)
}

// cell is the value of a column that may be NULL.
func cell[T any](value *T) any {
	if value == nil {
		return nil
	}
	return *value
}

// nonZero is the value of a column that is empty by default.
func nonZero[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

// spelled is a cell that people read as its text, and programs as its value.
type spelled struct {
	text  string
	value any
}

func (s spelled) String() string               { return s.text }
func (s spelled) MarshalJSON() ([]byte, error) { return json.Marshal(s.value) }

// timeCell spells a time as the database does.
func timeCell(value *time.Time) any {
	if value == nil {
		return nil
	}
	return value.Format(time.DateTime)
}

func formatFlag() cli.Flag {
	return textFlag("format", "`table`, json or csv (default: table)")
}

func parseFormat(c *cli.Context) (string, error) {
	return parseChoice("--format", cmp.Or(text(c, "format"), "table"), "table", "json", "csv")
}

func (t *table) write(to io.Writer, format string) error {
	switch format {
	case "json":
		return json.NewEncoder(to).Encode(t.objects())
	case "csv":
		return t.writeCSV(to)
	}
	return t.writeAligned(to)
}

type tableBuilder = func(*cli.Context, *connection) (*table, error)

// tabulated runs a command whose result is a table.
func tabulated(with func(action) cli.ActionFunc, build tableBuilder) func(*cli.Context) error {
	return func(c *cli.Context) error {
		format, err := parseFormat(c)
		if err != nil {
			return err
		}
		return with(func(c *cli.Context, conn *connection) error {
			result, err := build(c, conn)
			if err != nil {
				return err
			}
			return result.write(c.App.Writer, format)
		})(c)
	}
}

var initialism = regexp.MustCompile(`\b(p?id|kb)\b`)

func heading(column string) string {
	words := initialism.ReplaceAllStringFunc(strings.ReplaceAll(column, "_", " "), strings.ToUpper)
	return strings.ToUpper(words[:1]) + words[1:]
}

func (t *table) writeAligned(to io.Writer) error {
	if len(t.rows) == 0 && t.whenEmpty != "" {
		_, err := fmt.Fprintln(to, t.whenEmpty)
		return err
	}
	aligned := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	headings := make([]string, len(t.columns))
	for i, column := range t.columns {
		headings[i] = heading(column)
	}
	fmt.Fprintln(aligned, strings.Join(headings, "\t"))
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			switch cell {
			case nil, false:
				cells[i] = "-"
			case true:
				cells[i] = "yes"
			default:
				cells[i] = words.Printable(fmt.Sprint(cell))
			}
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	return aligned.Flush()
}

func (t *table) objects() []map[string]any {
	objects := make([]map[string]any, len(t.rows))
	for i, row := range t.rows {
		objects[i] = map[string]any{}
		for j, cell := range row {
			objects[i][t.columns[j]] = cell
		}
	}
	return objects
}

// isList reports a value that CSV has no form for.
func isList(value any) bool {
	return reflect.TypeOf(value).Kind() == reflect.Slice
}

func (t *table) writeCSV(to io.Writer) error {
	records := [][]string{t.columns}
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if both, ok := cell.(spelled); ok && !isList(both.value) {
				cell = both.value
			}
			if text, ok := cell.(string); ok && text != "" && strings.ContainsAny(text[:1], "=+-@\t\r") {
				cell = "'" + text // or a spreadsheet would run it as a formula
			}
			if cell != nil {
				cells[i] = fmt.Sprint(cell)
			}
		}
		records = append(records, cells)
	}
	return csv.NewWriter(to).WriteAll(records)
}
