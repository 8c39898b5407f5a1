package wpdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// grantProbes are a statement for each privilege, given a table and one of its columns. They are prepared and never run.
var grantProbes = []struct{ privilege, statement string }{
	{"SELECT", `SELECT %[2]s FROM %[1]s`},
	{"INSERT", `INSERT INTO %[1]s (%[2]s) VALUES (1)`},
	{"UPDATE", `UPDATE %[1]s SET %[2]s = 1 WHERE FALSE`},
	{"DELETE", `DELETE FROM %[1]s WHERE FALSE`},
}

// pluginGrants are the privileges without which no job can be worked, and those that only some commands need.
var pluginGrants = []struct{ table, column, essential, useful string }{
	{"jobs", "attempts", "SELECT UPDATE", "INSERT DELETE"},
	{"logs", "attempt", "SELECT INSERT", "DELETE"},
	{"batches", "pending_jobs", "SELECT UPDATE", ""},
	{"queue_states", "paused", "SELECT", "INSERT UPDATE DELETE"},
	{"workflows", "id", "SELECT", ""},
	{"webhooks", "id", "SELECT", ""},
	{"locks", "owner", "SELECT", "INSERT DELETE"},
}

// MissingGrants returns the privileges that the user lacks. CREATE is among them only while it is needed.
func (e Examiner) MissingGrants(ctx context.Context) (missing []rows.Grant, err error) {
	for _, need := range pluginGrants {
		denied, err := e.denied(ctx, need.table, need.column)
		if err != nil {
			return nil, err
		}
		for _, privilege := range denied {
			if essential := strings.Contains(need.essential, privilege); essential || strings.Contains(need.useful, privilege) {
				missing = append(missing, rows.Grant{Privilege: privilege, Table: e.db.tableName(need.table), Essential: essential})
			}
		}
	}

	for _, table := range ownTables {
		name, column := e.db.tableName(table.name), strings.Fields(table.columns)[0]
		found := e.prepare(ctx, `SELECT 1 FROM `+e.db.table(table.name))
		if errorNumber(found) == errNoTable {
			found = e.prepare(ctx, `CREATE TABLE `+e.db.table(table.name)+` (id INT PRIMARY KEY)`)
		}
		if errorNumber(found) == errTableDenied {
			return append(missing, rows.Grant{Privilege: "CREATE", Table: name, Essential: true}), nil
		}
		denied, err := e.denied(ctx, table.name, column)
		if err != nil {
			return nil, err
		}
		for _, privilege := range denied {
			missing = append(missing, rows.Grant{Privilege: privilege, Table: name, Essential: true})
		}
	}
	return missing, nil
}

// denied returns the privileges that the server refuses on a table. That it, or the column, is missing is left to Flaws.
func (e Examiner) denied(ctx context.Context, table, column string) (privileges []string, err error) {
	for _, probe := range grantProbes {
		err := e.prepare(ctx, fmt.Sprintf(probe.statement, e.db.table(table), column))
		if number := errorNumber(err); number == errTableDenied {
			privileges = append(privileges, probe.privilege)
		} else if err != nil && number != errNoTable && number != errNoColumn {
			return nil, fmt.Errorf("try %s on %s: %w", probe.privilege, e.db.tableName(table), err)
		}
	}
	return privileges, nil
}

// prepare has the server check a statement's privileges without running it.
func (e Examiner) prepare(ctx context.Context, statement string) error {
	prepared, err := e.db.pool.PrepareContext(ctx, statement)
	if err == nil {
		defer prepared.Close()
	}
	return err
}
