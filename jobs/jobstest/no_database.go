package jobstest

import (
	"context"
	"database/sql/driver"
	"errors"
)

var errNoDatabase = errors.New("jobstest has no database for wpdb.FromContext; " +
	`give Run a context from wpdb.NewContext(ctx, &wpdb.Site{DB: db, Prefix: "wp_"})`)

// noDatabase is a driver with which every query fails.
type noDatabase struct{}

func (noDatabase) Connect(context.Context) (driver.Conn, error) { return nil, errNoDatabase }
func (noDatabase) Open(string) (driver.Conn, error)             { return nil, errNoDatabase }
func (n noDatabase) Driver() driver.Driver                      { return n }
