package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
)

func (db *Database) tables(ctx context.Context) (names []string, err error) {
	if err := db.SQL.SelectContext(ctx, &names, "SHOW TABLES"); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return names, nil
}

// dump writes the statements that recreate the tables and their rows to a file.
func (db *Database) dump(ctx context.Context, path string) error {
	tables, err := db.tables(ctx)
	if err != nil {
		return err
	}
	var statements []string
	for _, table := range tables {
		var create string
		if err := db.SQL.QueryRowContext(ctx, "SHOW CREATE TABLE `"+table+"`").Scan(new(string), &create); err != nil {
			return fmt.Errorf("dump %s: %w", table, err)
		}
		statements = append(statements, withoutInheritedCollations(create))
		rows, err := db.rowsAsSQL(ctx, table)
		if err != nil {
			return fmt.Errorf("dump %s: %w", table, err)
		}
		if len(rows) > 0 {
			statements = append(statements, "INSERT INTO `"+table+"` VALUES "+strings.Join(rows, ","))
		}
	}
	encoded, err := json.Marshal(statements)
	if err != nil {
		return err
	}
	return os.WriteFile(path, encoded, 0o600)
}

// MySQL prints a collation alone for a column that inherits it. Given back, it would count as the column's own,
// and the copy would no longer be described as the original is.
var columnCollation = regexp.MustCompile(`( CHARACTER SET \w+ COLLATE \w+)| COLLATE \w+`)

func withoutInheritedCollations(create string) string {
	return columnCollation.ReplaceAllString(create, "$1")
}

func (db *Database) rowsAsSQL(ctx context.Context, table string) (rows []string, err error) {
	var values []string
	err = db.SQL.SelectContext(ctx, &values, "SELECT CONCAT('QUOTE(`', column_name, '`)') FROM information_schema.columns "+
		"WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position", table)
	if err != nil {
		return nil, err
	}
	err = db.SQL.SelectContext(ctx, &rows, "SELECT CONCAT('(', CONCAT_WS(',', "+strings.Join(values, ",")+"), ')') FROM `"+table+"`")
	return rows, err
}

// restore runs the statements of a dump.
func (db *Database) restore(ctx context.Context, path string) error {
	encoded, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var statements []string
	if err := json.Unmarshal(encoded, &statements); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	conn, err := db.SQL.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	// WordPress has zero dates, which MySQL's default mode refuses.
	statements = append([]string{"SET sql_mode = ''"}, append(statements, "SET sql_mode = DEFAULT")...)
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("restore a dump: %w", err)
		}
	}
	return nil
}
