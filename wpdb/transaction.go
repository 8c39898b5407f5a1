package wpdb

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/jmoiron/sqlx"
)

// transaction is spelled out on one connection, because the driver's own commit and rollback obey no context:
// on a connection that has gone silent they would wait for ever.
type transaction struct {
	*sqlx.Conn
	committed bool
}

// begin uses READ COMMITTED, which takes no gap locks and so never blocks the site's own dispatches.
// The caller must end the transaction.
func (db *DB) begin(ctx context.Context) (*transaction, error) {
	return db.beginAt(ctx, `READ COMMITTED`)
}

func (db *DB) beginAt(ctx context.Context, isolation string) (*transaction, error) {
	conn, err := db.pool.Connx(ctx)
	if err != nil {
		return nil, err
	}
	tx := &transaction{Conn: conn}
	for _, statement := range []string{`SET TRANSACTION ISOLATION LEVEL ` + isolation, `START TRANSACTION`} {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			tx.end()
			return nil, err
		}
	}
	return tx, nil
}

// commit leaves it unknown whether the transaction took effect, if it fails.
func (tx *transaction) commit(ctx context.Context) error {
	_, err := tx.ExecContext(ctx, `COMMIT`)
	tx.committed = err == nil
	return err
}

// end undoes what was not committed, if need be by dropping the connection.
func (tx *transaction) end() {
	if !tx.committed {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if _, err := tx.ExecContext(ctx, `ROLLBACK`); err != nil {
			_ = tx.Raw(func(any) error { return driver.ErrBadConn })
		}
	}
	_ = tx.Close()
}
