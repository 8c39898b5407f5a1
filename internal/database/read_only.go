package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"
)

// primaryConnector makes connections that close when the server refuses a write as read-only,
// so that after a failover the next one reaches the new primary. The driver's own RejectReadOnly
// does that too, but says only "bad connection".
//
// They also close on a conflict, which undoes the whole transaction. Its next statement would else commit by itself,
// with no lock held, and could claim a job that another worker has.
type primaryConnector struct{ driver.Connector }

// readOnlyError is a bad connection to database/sql, which therefore tries a new one.
// It does not wrap the server's error, because it is no verdict on the statement.
type readOnlyError struct{ refusal *mysql.MySQLError }

func (e readOnlyError) Error() string {
	return fmt.Sprintf("the database is read-only (%v); connect to the primary server, or turn read_only off", e.refusal)
}

func (readOnlyError) Unwrap() error { return driver.ErrBadConn }

// mysqlConn and mysqlStmt are what database/sql uses of the driver's types.
type (
	mysqlConn interface {
		driver.Conn
		driver.ConnBeginTx
		driver.ConnPrepareContext
		driver.ExecerContext
		driver.QueryerContext
		driver.NamedValueChecker
		driver.Pinger
		driver.SessionResetter
		driver.Validator
	}
	mysqlStmt interface {
		driver.Stmt
		driver.StmtExecContext
		driver.StmtQueryContext
	}
)

func (c primaryConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return primaryConn{conn.(mysqlConn)}, nil
}

type primaryConn struct{ mysqlConn }

func (c primaryConn) closeIfUnfit(err error) error {
	if err == nil {
		return nil
	}
	if IsConflict(err) {
		_ = c.Close()
	}
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok || (refusal.Number != codeOptionPrevents && refusal.Number != codeReadOnlyTransaction && refusal.Number != codeReadOnlyMode) {
		return err
	}
	_ = c.Close()
	return readOnlyError{refusal}
}

func (c primaryConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.mysqlConn.ExecContext(ctx, query, args)
	return result, c.closeIfUnfit(err)
}

func (c primaryConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	result, err := c.mysqlConn.QueryContext(ctx, query, args)
	return primaryRows{result, c}, c.closeIfUnfit(err)
}

// PrepareContext serves the statements whose arguments the driver cannot write into their text.
func (c primaryConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	stmt, err := c.mysqlConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, c.closeIfUnfit(err)
	}
	return primaryStmt{stmt.(mysqlStmt), c}, nil
}

type primaryStmt struct {
	mysqlStmt
	conn primaryConn
}

func (s primaryStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	result, err := s.mysqlStmt.ExecContext(ctx, args)
	return result, s.conn.closeIfUnfit(err)
}

func (s primaryStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	result, err := s.mysqlStmt.QueryContext(ctx, args)
	return primaryRows{result, s.conn}, s.conn.closeIfUnfit(err)
}

type primaryRows struct {
	driver.Rows
	conn primaryConn
}

func (r primaryRows) Next(values []driver.Value) error {
	return r.conn.closeIfUnfit(r.Rows.Next(values))
}

func (r primaryRows) Close() error {
	return r.conn.closeIfUnfit(r.Rows.Close())
}
