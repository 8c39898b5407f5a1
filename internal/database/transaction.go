package database

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/jmoiron/sqlx"
)

// Tx is spelled out on one connection, because the driver's own commit and rollback obey no context:
// on a connection that has gone silent they would wait for ever.
type Tx struct {
	*sqlx.Conn
	db        *DB
	committed bool
}

// Begin uses READ COMMITTED, which takes no gap locks and so never blocks the site's own dispatches.
// The caller must end the transaction.
func (db *DB) Begin(ctx context.Context) (*Tx, error) {
	return db.BeginAt(ctx, `READ COMMITTED`)
}

// Transact runs do in a transaction, and commits that unless do fails.
func (db *DB) Transact(ctx context.Context, do func(*Tx) error) error {
	tx, err := db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.End()
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// BeginAt is Begin at another level of isolation.
func (db *DB) BeginAt(ctx context.Context, isolation string) (*Tx, error) {
	conn, err := db.pool.Connx(ctx)
	if err != nil {
		return nil, err
	}
	tx := &Tx{Conn: conn, db: db}
	for _, statement := range []string{`SET TRANSACTION ISOLATION LEVEL ` + isolation, `START TRANSACTION`} {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			tx.End()
			return nil, err
		}
	}
	return tx, nil
}

// Commit leaves it unknown whether the transaction took effect, if it fails.
func (tx *Tx) Commit(ctx context.Context) error {
	_, err := tx.ExecContext(ctx, `COMMIT`)
	tx.committed = err == nil
	return err
}

// End undoes what was not committed, if need be by dropping the connection.
func (tx *Tx) End() {
	if !tx.committed {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if _, err := tx.ExecContext(ctx, `ROLLBACK`); err != nil {
			_ = tx.Raw(func(any) error { return driver.ErrBadConn })
		}
	}
	_ = tx.Close()
}
