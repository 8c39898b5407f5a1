package database

import (
	"context"
	"database/sql"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Affected takes what ExecContext returns, and gives the number of rows that it has changed.
func Affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// LongestList is the most jobs in one statement: MariaDB turns a longer IN list into a join.
const LongestList = 900

// IDList spells ids for an IN clause. It never gives an empty list, which would not parse.
func IDList(ids []int64) string {
	if len(ids) == 0 {
		return "(NULL)"
	}
	list := make([]byte, 0, 9*len(ids))
	for _, id := range ids {
		list = strconv.AppendInt(append(list, ','), id, 10)
	}
	list[0] = '('
	return string(append(list, ')'))
}

// OrNull binds a zero value as NULL.
func OrNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// The capacity of the columns that take a handler's words, in bytes.
const (
	TextBytes  = 65535
	ClassBytes = 255
)

// FitText makes text storable in strict mode: valid UTF-8, and no longer than size.
func FitText(text string, size int) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= size {
		return text
	}
	end := size - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// RandomID is above zero, and unique without the database, so that no truncation or restore can make it another's.
func RandomID() int64 {
	return rand.Int64N(math.MaxInt64) + 1
}

// Prune deletes the rows of a table that meet a condition, in the order of key. It goes in steps, so that nobody waits long for its locks.
func (db *DB) Prune(ctx context.Context, short, key, condition string, args ...any) (err error) {
	const step = 1000
	for deleted := int64(step); deleted == step && err == nil; {
		deleted, err = Affected(db.pool.ExecContext(ctx, `DELETE FROM `+db.Table(short)+` WHERE `+condition+` ORDER BY `+key+` LIMIT ?`, append(args, step)...))
	}
	return Wrap(err, "prune %s", db.TableName(short))
}
