package database

import (
	"cmp"
	"context"
	"strings"
)

// statementBytes is where an insert is split. Even with every byte escaped, a part fits a 4 MB packet.
const statementBytes = 1 << 20

// Insert gathers rows into as few statements as the packet size allows.
type Insert struct {
	Verb       string // INSERT unless set
	Into       string
	OnConflict string
	parts      []*insertPart
}

type insertPart struct {
	values strings.Builder
	args   []any
	size   int
}

// Add appends a row: its values in parentheses, and their arguments.
func (in *Insert) Add(values string, args ...any) {
	if len(in.parts) == 0 || in.parts[len(in.parts)-1].size > statementBytes {
		in.parts = append(in.parts, &insertPart{})
	}
	part := in.parts[len(in.parts)-1]
	if part.size > 0 {
		part.values.WriteByte(',')
	}
	part.values.WriteString(values)
	part.args = append(part.args, args...)
	part.size += len(values)
	for _, arg := range args {
		switch value := arg.(type) {
		case string:
			part.size += len(value)
		case []byte:
			part.size += len(value)
		}
	}
}

// Exec inserts the rows in order, and returns the id of the first.
func (in *Insert) Exec(ctx context.Context, tx *Tx) (firstID int64, err error) {
	for _, part := range in.parts {
		query := cmp.Or(in.Verb, "INSERT") + ` INTO ` + in.Into + ` VALUES ` + part.values.String()
		if in.OnConflict != "" {
			query += ` ON DUPLICATE KEY UPDATE ` + in.OnConflict
		}
		result, err := tx.ExecContext(ctx, query, part.args...)
		if err != nil {
			return 0, err
		}
		id, _ := result.LastInsertId() // the driver has it with the reply
		firstID = cmp.Or(firstID, id)
	}
	return firstID, nil
}
