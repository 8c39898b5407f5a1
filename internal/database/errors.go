package database

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// The server's error numbers that we act on.
const (
	codeServerFull             = 1040
	CodeDatabaseDenied         = 1044
	codeAccessDenied           = 1045
	codeNoDatabase             = 1049
	CodeNoColumn               = 1054
	CodeTableDenied            = 1142
	CodeNoTable                = 1146
	CodeNoIndex                = 1176
	codeNoVariable             = 1193
	codeUserFull               = 1203
	CodeLockTimeout            = 1205
	codeDeadlock               = 1213
	codeUserLimit              = 1226
	CodeUnsupported            = 1235
	codeOutOfRange             = 1264
	codeOptionPrevents         = 1290
	codeIncorrectString        = 1366
	codeTooLong                = 1406
	codeNoLoginPlugin          = 1524
	codeAccessDeniedNoPassword = 1698
	codeReadOnlyTransaction    = 1792
	codeReadOnlyMode           = 1836
)

// Wrap adds the operation that failed to an error, and leaves nil as it is.
func Wrap(err error, operation string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(operation, args...), err)
}

// ErrorNumber is 0 for an error that did not come from the server.
func ErrorNumber(err error) uint16 {
	if serverErr, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverErr.Number
	}
	return 0
}

// IsRefusal reports that a trigger or a constraint rejects a row, as opposed to trouble with the server.
func IsRefusal(err error) bool {
	const signalled, checkViolated = 1644, 3819
	serverErr, ok := errors.AsType[*mysql.MySQLError](err)
	// The classes of SQLSTATE for cardinality, data, integrity and a trigger's own errors.
	return ok && (serverErr.Number == signalled || serverErr.Number == checkViolated ||
		slices.Contains([]string{"21", "22", "23", "45"}, string(serverErr.SQLState[:2])))
}

// IsTableFault reports a table that is missing, closed to us or not as expected, as opposed to trouble with the server.
func IsTableFault(err error) bool {
	const noTableInEngine, tablespaceMissing = 1932, 1812
	return slices.Contains([]uint16{CodeNoTable, CodeNoColumn, CodeNoIndex, CodeTableDenied, noTableInEngine, tablespaceMissing}, ErrorNumber(err))
}

// IsLocked reports that a statement has given up waiting for a table or a row.
func IsLocked(err error) bool {
	return ErrorNumber(err) == CodeLockTimeout
}

// IsConflict reports that the server has undone the whole transaction for the sake of another: in a deadlock,
// or on Galera at any statement.
func IsConflict(err error) bool {
	return ErrorNumber(err) == codeDeadlock
}

// IsUnfitValue reports a value that its column cannot hold, such as an emoji in a table that is not utf8mb4.
func IsUnfitValue(err error) bool {
	number := ErrorNumber(err)
	return number == codeOutOfRange || number == codeIncorrectString || number == codeTooLong
}
