package schema

// OwnFormat is the number of the last migration.
const OwnFormat = 2

// step is one statement of a migration. The server commits each by itself, so each must bear being run again.
type step struct {
	table string
	// ifHas and ifLacks name a column that tells whether the step is still to do. A new table then needs no ALTER.
	ifHas, ifLacks string
	// statement has %s for the table.
	statement string
}

// migrations lead to the format of their number from the one before. Missing tables are created first, in the latest format.
var migrations = [OwnFormat + 1][]step{
	2: {
		// It gets its default only in the next step, because the limits that are there have no known date.
		{table: "worker_limits", ifLacks: "given_at", statement: `ALTER TABLE %s ADD given_at DATETIME NULL`},
		{table: "worker_limits", ifHas: "origin", statement: `ALTER TABLE %s DROP mentions,
			CHANGE origin further_windows VARCHAR(1024) NULL COMMENT 'MAX/MILLISECONDS of each, with spaces between',
			MODIFY given_at DATETIME NULL DEFAULT CURRENT_TIMESTAMP COMMENT 'the clock of logs.created_at'`},
		// The origin of other limits was the name of a file.
		{table: "worker_limits", statement: `UPDATE %s SET further_windows = NULL WHERE source <> 'middleware'`},
		{table: "worker_claims", ifLacks: "returned", statement: `ALTER TABLE %s
			ADD returned BOOL NOT NULL DEFAULT FALSE COMMENT 'by its handler, ahead of its deferred work'`},
		{table: "worker_quota_keys", ifLacks: "hold", statement: `ALTER TABLE %s ADD hold VARBINARY(8000) NULL COMMENT 'JSON'`},
		{table: "worker_quota_keys", ifLacks: "turn_units", statement: `ALTER TABLE %s
			ADD turn_units BIGINT NOT NULL DEFAULT 0, ADD turn_from DATETIME(6) NULL COMMENT 'UTC'`},
	},
}
