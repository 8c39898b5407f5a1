package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Flaw is something that a table lacks.
type Flaw struct {
	Problem string
	Fix     string
	// StopsWork is false if a worker runs ordinary jobs in spite of it.
	StopsWork bool
}

// workTables are the plugin's tables that every worker reads, with the indexes that its queries name.
var workTables = map[string][]string{
	"jobs":         {"idx_queue_claim", "idx_handler_status", "idx_group_status", "idx_reserved", "idx_depends"},
	"logs":         {"idx_job", "idx_handler", "idx_created"},
	"queue_states": nil, "workflows": nil, "batches": nil, "locks": nil, "webhooks": nil,
}

// findFlaws compares the tables with those of Queuety 0.22, and checks the format of the worker's own.
// A table that the user may not read is left to MissingGrants.
func findFlaws(ctx context.Context, db *database.DB) (flaws []Flaw, err error) {
	absent := Flaw{Fix: "check the table prefix, or create them with `queuety-worker schema install`"}
	var absentNames []string
	for _, table := range slices.Concat(schema.PluginQueueTables, schema.PluginEngineTables) {
		_, isWorked := workTables[table.Name]
		found, err := flawsOf(ctx, db, table)
		switch number := database.ErrorNumber(err); {
		case number == database.CodeNoTable:
			absentNames, absent.StopsWork = append(absentNames, db.TableName(table.Name)), absent.StopsWork || isWorked
		case err != nil && number != database.CodeTableDenied:
			return nil, fmt.Errorf("look at the table %s: %w", db.TableName(table.Name), err)
		}
		flaws = append(flaws, found...)
	}
	if absent.Problem = "these tables do not exist: " + strings.Join(absentNames, ", "); len(absentNames) == len(schema.PluginQueueTables)+len(schema.PluginEngineTables) {
		absent.Problem = "none of Queuety's tables exists, such as " + db.TableName("jobs")
	}
	if len(absentNames) > 0 {
		flaws = append(flaws, absent)
	}

	if format, err := schema.ReadFormat(ctx, db, db.Pool(), schema.OfSite); errors.Is(err, schema.ErrNewerFormat) {
		problem, fix := advice.Split(err)
		flaws = append(flaws, Flaw{Problem: problem, Fix: fix, StopsWork: true})
	} else if format > 0 && format < schema.OwnFormat {
		flaws = append(flaws, Flaw{
			Problem: fmt.Sprintf("the worker's own tables have format %d, and a worker needs CREATE and ALTER to migrate them to %d", format, schema.OwnFormat),
			Fix:     "run `queuety-worker schema upgrade`",
		})
	} else if err != nil && database.ErrorNumber(err) != database.CodeTableDenied {
		return nil, fmt.Errorf("look at the worker's own tables: %w", err)
	}
	return flaws, nil
}

func flawsOf(ctx context.Context, db *database.DB, table schema.Table) ([]Flaw, error) {
	name, quoted := db.TableName(table.Name), db.Table(table.Name)
	if _, err := db.Pool().ExecContext(ctx, `SELECT 1 FROM `+quoted+` LIMIT 0`); err != nil {
		return nil, err
	}
	const ofTable = ` WHERE table_schema = DATABASE() AND table_name = ?`
	var engines, columns, indexes []string
	err := errors.Join(
		db.Pool().SelectContext(ctx, &engines, `SELECT engine FROM information_schema.tables`+ofTable+` AND engine <> 'InnoDB'`, name),
		db.Pool().SelectContext(ctx, &columns, `SELECT LOWER(column_name) FROM information_schema.columns`+ofTable, name),
		db.Pool().SelectContext(ctx, &indexes, `SELECT LOWER(index_name) FROM information_schema.statistics`+ofTable, name))
	if err != nil {
		return nil, err
	}

	var flaws []Flaw
	named, isWorked := workTables[table.Name]
	for _, engine := range engines {
		flaws = append(flaws, Flaw{
			Problem: fmt.Sprintf("%s is a %s table, which has no transactions or row locks", name, engine),
			Fix:     "run ALTER TABLE " + quoted + " ENGINE=InnoDB", StopsWork: isWorked,
		})
	}
	var lacking Flaw
	var parts, additions []string
	for _, definition := range table.Parts() {
		switch words := strings.Fields(strings.TrimPrefix(definition, "UNIQUE ")); {
		case words[0] != "KEY" && !slices.Contains(columns, words[0]):
			parts, additions, lacking.StopsWork = append(parts, words[0]), append(additions, "ADD COLUMN "+definition), isWorked
		case words[0] == "KEY" && !slices.Contains(indexes, words[1]):
			parts, additions = append(parts, words[1]), append(additions, "ADD "+definition)
			lacking.StopsWork = lacking.StopsWork || slices.Contains(named, words[1])
		}
	}
	if len(parts) == 0 {
		return flaws, nil
	}
	lacking.Problem = name + " lacks " + strings.Join(parts, ", ")
	lacking.Fix = "run ALTER TABLE " + quoted + " " + strings.Join(additions, ", ")
	if table.Name == "jobs" && !slices.ContainsFunc(parts, isBeyondUpgrade) {
		lacking.Fix = "run `queuety-worker schema upgrade`"
	}
	return append(flaws, lacking), nil
}

// isBeyondUpgrade reports a column or an index of the jobs table that `schema upgrade` does not add.
func isBeyondUpgrade(part string) bool {
	for _, added := range schema.AddedInV013 {
		if strings.Fields(added.Addition)[1] == part {
			return false
		}
	}
	return true
}
