package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
)

const (
	// awkwardCharacters each mean something to a DSN, a URL, a shell, SQL or PHP.
	awkwardCharacters = ` @:/?&#%'"\$(;`
	dropTimeout       = time.Minute
	errUnknownThread  = 1094
)

// Database is an empty database with a user of its own, who has every privilege on it and none elsewhere.
type Database struct {
	Name     string
	User     string
	Password string
	// DSN reaches the database over TCP. It has no parameters.
	DSN    string
	Server *Server
	// SQL is connected as User, with parseTime on.
	SQL *sqlx.DB
}

// NewDatabase creates a database and its user. It is safe for concurrent use.
func (s *Server) NewDatabase(ctx context.Context) (*Database, error) {
	id := strings.ToLower(rand.Text()[:12])
	db := &Database{Name: "db" + id, User: "user" + id, Password: "p" + awkwardCharacters + rand.Text(), Server: s}

	if _, err := s.Root.ExecContext(ctx, "CREATE DATABASE "+db.Name+" CHARACTER SET utf8mb4"); err != nil {
		return nil, fmt.Errorf("create a database: %w", err)
	}
	if _, err := s.Root.ExecContext(ctx, "CREATE USER ?@'%' IDENTIFIED BY ?", db.User, db.Password); err != nil {
		return nil, fmt.Errorf("create a database user: %w", err)
	}
	if _, err := s.Root.ExecContext(ctx, "GRANT ALL ON "+db.Name+".* TO ?@'%'", db.User); err != nil {
		return nil, fmt.Errorf("grant access to the database: %w", err)
	}

	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = db.User, db.Password, db.Name
	config.Net, config.Addr = "tcp", s.address()
	db.DSN = config.FormatDSN()

	var err error
	if db.SQL, err = openPool(config); err != nil {
		return nil, err
	}
	return db, nil
}

// Close drops the database and its user, and ends that user's connections. Call it before the server's Stop.
func (db *Database) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), dropTimeout)
	defer cancel()
	return errors.Join(db.SQL.Close(), db.drop(ctx))
}

func (db *Database) drop(ctx context.Context) error {
	root := db.Server.Root
	if _, err := root.ExecContext(ctx, "DROP USER IF EXISTS ?@'%'", db.User); err != nil {
		return fmt.Errorf("drop the database user: %w", err)
	}

	// A transaction left open would hold up DROP DATABASE.
	var connections []int64
	err := root.SelectContext(ctx, &connections, "SELECT id FROM information_schema.processlist WHERE user = ?", db.User)
	if err != nil {
		return fmt.Errorf("list the database's connections: %w", err)
	}
	for _, id := range connections {
		_, err := root.ExecContext(ctx, "KILL ?", id)
		if err != nil && !errors.Is(err, &mysql.MySQLError{Number: errUnknownThread}) {
			return fmt.Errorf("end connection %d: %w", id, err)
		}
	}

	if _, err := root.ExecContext(ctx, "DROP DATABASE IF EXISTS "+db.Name); err != nil {
		return fmt.Errorf("drop the database: %w", err)
	}
	return nil
}

func (s *Server) address() string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port))
}
