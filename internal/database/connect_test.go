package database

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

// These tests only read addresses. test/e2e/commands connects through them.

func TestSiteAddress(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{
		"db.test":                "tcp db.test:3310",
		"db.test:":               "tcp db.test:3310",
		"db.test:3307":           "tcp db.test:3307",
		"db.test:3307:/own.sock": "tcp db.test:3307",
		"LocalHost":              "unix /default.sock",
		"localhost:3307":         "unix /default.sock",
		":3307":                  "unix /default.sock",
		"/own.sock":              "unix /own.sock",
		"localhost:/a:b:c/sock":  "unix /a:b:c/sock",
		"2001:db8::1":            "tcp [2001:db8::1]:3310",
		"[2001:db8::1]":          "tcp [2001:db8::1]:3310",
		"[2001:db8::1]:3307":     "tcp [2001:db8::1]:3307",
	} {
		network, address := siteAddress(&site.Database{Host: host, DefaultPort: 3310, DefaultSocket: "/default.sock"})
		assert.Equal(t, want, network+" "+address, host)
	}
}

func TestDSNForms(t *testing.T) {
	t.Parallel()
	for dsn, want := range map[string][]string{
		"me:p@s:s/w?rd@tcp(db.test:3307)/wp":   {"me", "p@s:s/w?rd", "tcp", "db.test:3307", "wp"},
		"me@tcp(db.test)/wp":                   {"me", "", "tcp", "db.test:3306", "wp"},
		"me:pw@unix(/own.sock)/wp":             {"me", "pw", "unix", "/own.sock", "wp"},
		"mysql://me:p%40s%2Fs@db.test/my%20wp": {"me", "p@s/s", "tcp", "db.test:3306", "my wp"},
		"mysql://me@[2001:db8::1]:3307/wp?a=1": {"me", "", "tcp", "[2001:db8::1]:3307", "wp"},
		"mysql://me:pw@[2001:db8::1]/wp":       {"me", "pw", "tcp", "[2001:db8::1]:3306", "wp"},
	} {
		config, err := Config{DSN: dsn, Site: &site.Database{Host: "overruled.test"}}.driverConfig()
		require.NoError(t, err, dsn)
		assert.Equal(t, want, []string{config.User, config.Passwd, config.Net, config.Addr, config.DBName}, dsn)
	}
}

func TestMalformedDSNIsRefusedWithoutQuotingIt(t *testing.T) {
	t.Parallel()
	for _, dsn := range []string{
		"", "secret", "me:secret@db.test/wp", "me:secret@db.test:3306/wp", "me:secret@tcp(db.test)", "me:secret@tcp(db.test)/",
		"me:secret@tcp(db.test)/wp?timeout=secret", "mysql://me:secret@db.test", "mysql://me:se%cret@db.test/wp",
		"mysql://me:123/secret@db.test", "postgres://me:secret@db.test/wp", `"me:secret@tcp(db.test)"`,
	} {
		_, err := Config{DSN: dsn}.driverConfig()
		assert.Equal(t, errBadDSN, err, dsn)
	}
}
