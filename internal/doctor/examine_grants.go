package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Grant is a privilege on a table.
type Grant struct {
	Privilege, Table string
	// Essential reports that no job can be worked without it.
	Essential bool
}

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

// missingGrants returns the privileges that the user lacks. CREATE is among them only while it is needed.
func missingGrants(ctx context.Context, db *database.DB, hasJobs bool) (missing []Grant, err error) {
	needs, own := pluginGrants, schema.OfSite.Tables
	if !hasJobs {
		needs, own = nil, schema.OfHooks.Tables
	}
	for _, need := range needs {
		denied, err := deniedOn(ctx, db, need.table, need.column)
		if err != nil {
			return nil, err
		}
		for _, privilege := range denied {
			if essential := strings.Contains(need.essential, privilege); essential || strings.Contains(need.useful, privilege) {
				missing = append(missing, Grant{Privilege: privilege, Table: db.TableName(need.table), Essential: essential})
			}
		}
	}

	for _, table := range own {
		name, column := db.TableName(table.Name), strings.Fields(table.Columns)[0]
		found := prepare(ctx, db, `SELECT 1 FROM `+db.Table(table.Name))
		if database.ErrorNumber(found) == database.CodeNoTable {
			found = prepare(ctx, db, `CREATE TABLE `+db.Table(table.Name)+` (id INT PRIMARY KEY)`)
		}
		if database.ErrorNumber(found) == database.CodeTableDenied {
			return append(missing, Grant{Privilege: "CREATE", Table: name, Essential: true}), nil
		}
		denied, err := deniedOn(ctx, db, table.Name, column)
		if err != nil {
			return nil, err
		}
		for _, privilege := range denied {
			missing = append(missing, Grant{Privilege: privilege, Table: name, Essential: true})
		}
	}
	return missing, nil
}

// deniedOn returns the privileges that the server refuses on a table. That it, or the column, is missing is left to Flaws.
func deniedOn(ctx context.Context, db *database.DB, table, column string) (privileges []string, err error) {
	for _, probe := range grantProbes {
		err := prepare(ctx, db, fmt.Sprintf(probe.statement, db.Table(table), column))
		if number := database.ErrorNumber(err); number == database.CodeTableDenied {
			privileges = append(privileges, probe.privilege)
		} else if err != nil && number != database.CodeNoTable && number != database.CodeNoColumn {
			return nil, fmt.Errorf("try %s on %s: %w", probe.privilege, db.TableName(table), err)
		}
	}
	return privileges, nil
}

// prepare has the server check a statement's privileges without running it.
func prepare(ctx context.Context, db *database.DB, statement string) error {
	prepared, err := db.Pool().PrepareContext(ctx, statement)
	if err == nil {
		defer prepared.Close()
	}
	return err
}
