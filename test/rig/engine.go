package rig

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

// Engine is a kind of database server.
type Engine int

// The engines that the worker supports.
const (
	MariaDB Engine = iota
	MySQL
)

// noSyncArgs give up crash safety for speed. Both engines accept them.
var noSyncArgs = []string{
	"--innodb-flush-log-at-trx-commit=0",
	"--innodb-flush-method=nosync",
	"--innodb-doublewrite=0",
	"--skip-log-bin",
	"--loose-debug-no-sync",
}

// smallLogArgs shrink the redo log, which is most of a new data folder.
var smallLogArgs = map[Engine]string{MariaDB: "--innodb-log-file-size=32M", MySQL: "--innodb-redo-log-capacity=32M"}

// String returns the product's name.
func (e Engine) String() string {
	if e == MySQL {
		return "MySQL"
	}
	return "MariaDB"
}

func (e Engine) serverBinary() (string, error) {
	if e == MySQL {
		// The mysqld on PATH is no help: Debian's is MariaDB.
		path, err := exec.LookPath(cachePath("tools", "mysql", "bin", "mysqld"))
		if err != nil {
			return "", fmt.Errorf("%w; run scripts/deps mysql", err)
		}
		return path, nil
	}
	// An ordinary user's PATH lacks /usr/sbin.
	for _, name := range []string{"mariadbd", "/usr/sbin/mariadbd"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("mariadbd is not installed; run scripts/deps run")
}

// initialize creates the data folder, with a root account that has no password.
func (e Engine) initialize(ctx context.Context, storageArgs []string) error {
	binary := "mariadb-install-db"
	args := []string{"--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"}
	if e == MySQL {
		var err error
		if binary, err = e.serverBinary(); err != nil {
			return err
		}
		args = []string{"--initialize-insecure"}
	}
	cmd := exec.CommandContext(ctx, binary, slices.Concat(storageArgs, noSyncArgs, args)...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("create the data folder: %w\n%s", err, output)
	}
	return nil
}
