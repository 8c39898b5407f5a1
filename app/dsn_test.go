package app_test

import (
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestDSNAloneNeedsNoPHP(t *testing.T) {
	env := goOnly(t)
	db := env.DB
	// Even inside a site's folder, a DSN alone must not boot it.
	harness.WriteFile(t, filepath.Join(env.Dir, "wp-load.php"), "<?php exit(1);")
	forPHP := env.Add(`Plain\Act`, `{}`)

	for name, dsn := range map[string]string{
		"tcp":    db.DSN,
		"socket": fmt.Sprintf("%s:%s@unix(%s)/%s", db.User, db.Password, db.Server.Socket, db.Name),
		"url":    fmt.Sprintf("mysql://%s@127.0.0.1:%d/%s", url.UserPassword(db.User, db.Password), db.Server.Port, db.Name),
		"a secret's file, with its last line break": db.DSN + "\n",
		"parameters that the worker overrules":      db.DSN + "?parseTime=false&loc=Local&charset=latin1&clientFoundRows=true",
	} {
		t.Run(name, func(t *testing.T) { env.Within(t, "PATH="+env.Dir).RequireWorks("go", "--dsn", dsn) })
	}

	assert.Equal(t, "pending", env.Job(forPHP).Status)
	assert.Zero(t, env.Job(forPHP).Attempts)
}

func TestWrongDSNIsRefused(t *testing.T) {
	env := goOnly(t)
	env.Add("go", `{}`)
	db := env.DB
	login := db.User + ":" + db.Password
	closed, socket := fmt.Sprint("127.0.0.1:", harness.ClosedPort(t)), filepath.Join(env.Dir, "socket")

	for name, c := range map[string]struct {
		dsn  string
		want []string
	}{
		"password":          {strings.Replace(db.DSN, db.Password, harness.WrongPassword, 1), []string{"refused the login", "password"}},
		"database":          {db.DSN + "x", []string{db.Name + "x", "check its name"}},
		"no database":       {strings.TrimSuffix(db.DSN, db.Name), []string{"DSN is not valid", "tcp(host:3306)/database"}},
		"unclosed address":  {strings.Replace(db.DSN, ")/", "/", 1), []string{"DSN is not valid"}},
		"closed port":       {login + "@tcp(" + closed + ")/" + db.Name, []string{closed, "server is running"}},
		"closed socket":     {login + "@unix(" + socket + ")/" + db.Name, []string{socket, "server is running"}},
		"unknown parameter": {db.DSN + "?sslmode=1", []string{"sslmode", "DSN"}},
	} {
		t.Run(name, func(t *testing.T) { env.Within(t).AssertRefused([]string{"work", "--dsn=" + c.dsn}, c.want...) })
	}
}

// A proxy with nothing behind it, or a web server's port, takes the connection and then says nothing.
func TestSilentServerIsRefused(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	address := listener.Addr().String()

	goOnly(t).AssertRefused([]string{"status", "--dsn=me@tcp(" + address + ")/wp?timeout=1s"}, "cannot reach", address)
}
