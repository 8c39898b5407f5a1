package wpdb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// The server's error numbers that we act on.
const (
	errServerFull             = 1040
	errDatabaseDenied         = 1044
	errAccessDenied           = 1045
	errNoDatabase             = 1049
	errNoColumn               = 1054
	errTableDenied            = 1142
	errNoTable                = 1146
	errNoIndex                = 1176
	errNoVariable             = 1193
	errUserFull               = 1203
	errLockTimeout            = 1205
	errDeadlock               = 1213
	errUserLimit              = 1226
	errUnsupported            = 1235
	errOutOfRange             = 1264
	errOptionPrevents         = 1290
	errIncorrectString        = 1366
	errTooLong                = 1406
	errNoLoginPlugin          = 1524
	errAccessDeniedNoPassword = 1698
	errReadOnlyTransaction    = 1792
	errReadOnlyMode           = 1836
)

// wrap adds the operation that failed to an error, and leaves nil as it is.
func wrap(err error, operation string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(operation, args...), err)
}

// errorNumber is 0 for an error that did not come from the server.
func errorNumber(err error) uint16 {
	if serverErr, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverErr.Number
	}
	return 0
}

// IsRefusal reports that a trigger or a constraint rejects a row, as opposed to trouble with the server.
// It is of no use outside this module.
func IsRefusal(err error) bool {
	const signalled, checkViolated = 1644, 3819
	serverErr, ok := errors.AsType[*mysql.MySQLError](err)
	// The classes of SQLSTATE for cardinality, data, integrity and a trigger's own errors.
	return ok && (serverErr.Number == signalled || serverErr.Number == checkViolated ||
		slices.Contains([]string{"21", "22", "23", "45"}, string(serverErr.SQLState[:2])))
}

// isTableFault reports a table that is missing, closed to us or not as expected, as opposed to trouble with the server.
func isTableFault(err error) bool {
	const noTableInEngine, tablespaceMissing = 1932, 1812
	return slices.Contains([]uint16{errNoTable, errNoColumn, errNoIndex, errTableDenied, noTableInEngine, tablespaceMissing}, errorNumber(err))
}

// IsConflict reports that the server has undone the whole transaction for the sake of another: in a deadlock,
// or on Galera at any statement. It is of no use outside this module.
func IsConflict(err error) bool {
	return errorNumber(err) == errDeadlock
}

// isUnfitValue reports a value that its column cannot hold, such as an emoji in a table that is not utf8mb4.
func isUnfitValue(err error) bool {
	number := errorNumber(err)
	return number == errOutOfRange || number == errIncorrectString || number == errTooLong
}
