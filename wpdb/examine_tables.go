package wpdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// workTables are the plugin's tables that every worker reads, with the indexes that its queries name.
var workTables = map[string][]string{
	"jobs":         {"idx_queue_claim", "idx_handler_status", "idx_group_status", "idx_reserved", "idx_depends"},
	"logs":         {"idx_job", "idx_handler", "idx_created"},
	"queue_states": nil, "workflows": nil, "batches": nil, "locks": nil, "webhooks": nil,
}

// Flaws compares the tables with those of Queuety 0.22, and checks the format of the worker's own.
// A table that the user may not read is left to MissingGrants.
func (e Examiner) Flaws(ctx context.Context) (flaws []rows.Flaw, err error) {
	absent := rows.Flaw{Fix: "check the table prefix, or create them with `queuety-worker schema install`"}
	var absentNames []string
	for _, table := range slices.Concat(pluginQueueTables, pluginEngineTables) {
		_, isWorked := workTables[table.short]
		found, err := e.flawsOf(ctx, table)
		switch number := errorNumber(err); {
		case number == errNoTable:
			absentNames, absent.StopsWork = append(absentNames, e.db.tableName(table.short)), absent.StopsWork || isWorked
		case err != nil && number != errTableDenied:
			return nil, fmt.Errorf("look at the table %s: %w", e.db.tableName(table.short), err)
		}
		flaws = append(flaws, found...)
	}
	if absent.Problem = "these tables do not exist: " + strings.Join(absentNames, ", "); len(absentNames) == len(pluginQueueTables)+len(pluginEngineTables) {
		absent.Problem = "none of Queuety's tables exists, such as " + e.db.tableName("jobs")
	}
	if len(absentNames) > 0 {
		flaws = append(flaws, absent)
	}

	if format, err := e.db.readFormat(ctx, e.db.pool, siteSchema); errors.Is(err, errNewerFormat) {
		problem, fix, _ := strings.Cut(err.Error(), "; ")
		flaws = append(flaws, rows.Flaw{Problem: problem, Fix: fix, StopsWork: true})
	} else if format > 0 && format < ownFormat {
		flaws = append(flaws, rows.Flaw{
			Problem: fmt.Sprintf("the worker's own tables have format %d, and a worker needs CREATE and ALTER to migrate them to %d", format, ownFormat),
			Fix:     "run `queuety-worker schema upgrade`",
		})
	} else if err != nil && errorNumber(err) != errTableDenied {
		return nil, fmt.Errorf("look at the worker's own tables: %w", err)
	}
	return flaws, nil
}

func (e Examiner) flawsOf(ctx context.Context, table pluginTable) ([]rows.Flaw, error) {
	name, quoted := e.db.tableName(table.short), e.db.table(table.short)
	if _, err := e.db.pool.ExecContext(ctx, `SELECT 1 FROM `+quoted+` LIMIT 0`); err != nil {
		return nil, err
	}
	const ofTable = ` WHERE table_schema = DATABASE() AND table_name = ?`
	var engines, columns, indexes []string
	err := errors.Join(
		e.db.pool.SelectContext(ctx, &engines, `SELECT engine FROM information_schema.tables`+ofTable+` AND engine <> 'InnoDB'`, name),
		e.db.pool.SelectContext(ctx, &columns, `SELECT LOWER(column_name) FROM information_schema.columns`+ofTable, name),
		e.db.pool.SelectContext(ctx, &indexes, `SELECT LOWER(index_name) FROM information_schema.statistics`+ofTable, name))
	if err != nil {
		return nil, err
	}

	var flaws []rows.Flaw
	named, isWorked := workTables[table.short]
	for _, engine := range engines {
		flaws = append(flaws, rows.Flaw{
			Problem: fmt.Sprintf("%s is a %s table, which has no transactions or row locks", name, engine),
			Fix:     "run ALTER TABLE " + quoted + " ENGINE=InnoDB", StopsWork: isWorked,
		})
	}
	var lacking rows.Flaw
	var parts, additions []string
	for _, column := range table.columns {
		if part := strings.Fields(column)[0]; !slices.Contains(columns, part) {
			parts, additions, lacking.StopsWork = append(parts, part), append(additions, "ADD COLUMN "+column), isWorked
		}
	}
	for _, index := range table.indexes {
		if part := strings.Fields(strings.TrimPrefix(index, "UNIQUE "))[1]; !slices.Contains(indexes, part) {
			parts, additions = append(parts, part), append(additions, "ADD "+index)
			lacking.StopsWork = lacking.StopsWork || slices.Contains(named, part)
		}
	}
	if len(parts) == 0 {
		return flaws, nil
	}
	lacking.Problem = name + " lacks " + strings.Join(parts, ", ")
	lacking.Fix = "run ALTER TABLE " + quoted + " " + strings.Join(additions, ", ")
	if table.short == "jobs" && !slices.ContainsFunc(parts, isBeyondUpgrade) {
		lacking.Fix = "run `queuety-worker schema upgrade`"
	}
	return append(flaws, lacking), nil
}

// isBeyondUpgrade reports a column or an index of the jobs table that UpgradeSchema does not add.
func isBeyondUpgrade(part string) bool {
	for _, added := range addedInV013 {
		if strings.Fields(added.addition)[1] == part {
			return false
		}
	}
	return true
}
