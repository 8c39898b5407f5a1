// Package rig starts private database servers and WordPress sites for the tests, the demo and the benchmark.
// Everything listens on loopback and lives in a temporary folder.
package rig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
)

const (
	startTimeout  = 2 * time.Minute
	startAttempts = 5
)

var errPortTaken = errors.New("another process took the port")

// ServerOptions configures StartServer. The zero value is a quick MariaDB in UTC.
type ServerOptions struct {
	Engine Engine
	// Durable leaves every InnoDB setting at the server's default, as a benchmark needs.
	// Without it the server does not fsync.
	Durable bool
	// Args are further server options. They come last, so they override the rig's own.
	Args []string
	// Cache, if set, holds a new data folder to copy, which is quicker than creating one.
	Cache Cache

	galera bool
}

// Server is a running database server with a throwaway data folder.
type Server struct {
	Engine Engine
	// Port is open on 127.0.0.1, and on ::1 where the machine has it.
	Port int
	// Socket is the path of the server's Unix socket.
	Socket string
	// Root has every privilege. It connects through Socket.
	Root *sqlx.DB

	dir     string
	options ServerOptions
	process *process
}

// StartServer starts a server and waits until it answers. The context bounds only the start:
// the server runs until Stop or, on Linux, until this process ends.
func StartServer(ctx context.Context, opts ServerOptions) (*Server, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	dir, err := os.MkdirTemp("", "queuety-db-")
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", opts.Engine, err)
	}
	s := &Server{Engine: opts.Engine, Socket: filepath.Join(dir, "socket"), dir: dir, options: opts}
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", opts.Engine, err), s.Stop())
	}
	return s, nil
}

// Stop kills the server and removes its data. Calling it again does nothing.
func (s *Server) Stop() error {
	var closeErr error
	if s.Root != nil {
		closeErr = s.Root.Close()
	}
	if s.process != nil {
		s.process.kill()
	}
	return errors.Join(closeErr, os.RemoveAll(s.dir))
}

func (s *Server) start(ctx context.Context, opts ServerOptions) error {
	binary, err := s.Engine.serverBinary()
	if err != nil {
		return err
	}
	if err := s.createData(ctx); err != nil {
		return err
	}

	if opts.galera {
		if err := os.WriteFile(filepath.Join(s.dataDir(), "grastate.dat"), []byte(galeraState), 0o600); err != nil {
			return err
		}
	}

	root := mysql.NewConfig()
	root.User, root.Net, root.Addr = "root", "unix", s.Socket
	root.InterpolateParams = true // CREATE USER and KILL take no placeholders
	if s.Root, err = openPool(root); err != nil {
		return err
	}

	for range startAttempts {
		if s.Port, err = freePort(ctx, "127.0.0.1"); err != nil {
			return err
		}
		if err = s.launch(ctx, binary, opts); !errors.Is(err, errPortTaken) {
			break
		}
	}
	if err != nil {
		return err
	}
	return s.confineRoot(ctx)
}

func (s *Server) createData(ctx context.Context) error {
	if s.options.Cache == "" {
		return s.Engine.initialize(ctx, s.storageArgs(s.dataDir()))
	}
	fresh, err := s.options.Cache.Once("data-"+s.Engine.String(), func(dir string) error {
		return s.Engine.initialize(ctx, append(s.storageArgs(dir), smallLogArgs[s.Engine]))
	})
	if err != nil {
		return err
	}
	return os.CopyFS(s.dataDir(), os.DirFS(fresh))
}

func (s *Server) dataDir() string {
	return filepath.Join(s.dir, "data")
}

// confineRoot leaves the socket in our private folder as the only way to root, which has no password.
func (s *Server) confineRoot(ctx context.Context) error {
	var hosts []string
	err := s.Root.SelectContext(ctx, &hosts, "SELECT host FROM mysql.user WHERE user = 'root' AND host <> 'localhost'")
	if err != nil {
		return fmt.Errorf("list root's accounts: %w", err)
	}
	for _, host := range hosts {
		if _, err := s.Root.ExecContext(ctx, "DROP USER 'root'@?", host); err != nil {
			return fmt.Errorf("drop root's account for %s: %w", host, err)
		}
	}
	return nil
}

// storageArgs are the options that initialization and the server must agree on.
func (s *Server) storageArgs(dataDir string) []string {
	args := []string{
		"--no-defaults",
		"--datadir=" + dataDir,
		// A starting server deletes the temporary tables that it finds, other servers' included.
		"--tmpdir=" + s.dir,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

func (s *Server) serverArgs(ctx context.Context, opts ServerOptions) []string {
	addresses := "127.0.0.1"
	if HasIPv6(ctx) {
		addresses += ",::1"
	}
	args := append(s.storageArgs(s.dataDir()),
		"--socket="+s.Socket,
		"--port="+strconv.Itoa(s.Port),
		"--bind-address="+addresses,
		"--skip-name-resolve",
		"--default-time-zone=+00:00",
		"--max-connections=1000",
	)
	if s.Engine == MySQL {
		args = append(args, "--loose-mysqlx=OFF") // it would listen on a fixed port of every interface
	}
	if !opts.Durable {
		args = append(args, noSyncArgs...)
		args = append(args, smallLogArgs[s.Engine], "--performance-schema=OFF")
		// Tables are quicker to create and to drop without a file each.
		args = append(args, "--innodb-file-per-table=0", "--innodb-autoextend-increment=8")
	}
	return append(args, opts.Args...)
}

// launch makes one attempt to bring the server up on Port, which was free a moment ago.
func (s *Server) launch(ctx context.Context, binary string, opts ServerOptions) (err error) {
	if s.process, err = startProcess(binary, s.serverArgs(ctx, opts)); err != nil {
		return err
	}
	// A node of Galera answers a ping before it serves its tables.
	return s.process.waitUntil(ctx, func() bool { return s.Root.GetContext(ctx, new(int), "SELECT COUNT(*) FROM mysql.user") == nil })
}

// HasIPv6 reports whether this machine has ::1, and so whether servers listen there.
func HasIPv6(ctx context.Context) bool {
	_, err := freePort(ctx, "::1")
	return err == nil
}

func freePort(ctx context.Context, host string) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func openPool(config *mysql.Config) (*sqlx.DB, error) {
	config.ParseTime = true
	config.Logger = &mysql.NopLogger{} // callers kill connections on purpose
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("configure the connection: %w", err)
	}
	return sqlx.NewDb(sql.OpenDB(connector), "mysql"), nil
}
