package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// errBadDSN quotes nothing, since any part of a mistyped DSN may be its password.
var errBadDSN = advice.With(errors.New("the DSN is not valid"), "write it as user:password@tcp(host:3306)/database, "+
	"user:password@unix(/path/to/socket)/database or mysql://user:password@host:3306/database")

// silenceLimit is how long the server waits for us. A worker that is frozen or cut off inside a transaction
// would otherwise keep its locks, and nobody could recover its jobs. It is below the fleet's grace period.
const silenceLimit = 10 * time.Second

func (c Config) driverConfig() (*mysql.Config, error) {
	var config *mysql.Config
	if c.DSN == "" && c.Site != nil {
		config = siteConfig(c.Site)
	} else if config = parseDSN(strings.TrimSpace(c.DSN)); config == nil {
		return nil, errBadDSN
	}
	if err := c.secure(config); err != nil {
		return nil, err
	}
	silence := strconv.Itoa(int(silenceLimit / time.Second))
	settings := map[string]string{
		"wait_timeout": silence, "net_write_timeout": silence, "innodb_lock_wait_timeout": "5", "autocommit": "1",
		// A host's guards against slips in typed SQL would refuse our statements, or silently cut their results short.
		"sql_safe_updates": "0", "sql_big_selects": "1", "sql_select_limit": "18446744073709551615",
	}
	maps.Copy(settings, config.Params)
	config.Params = settings
	config.Timeout = cmp.Or(config.Timeout, 10*time.Second)
	config.InterpolateParams = true
	config.ParseTime = true
	config.Loc = time.UTC
	config.ClientFoundRows = false
	config.ColumnsWithAlias = false
	config.RejectReadOnly = false      // primaryConnector does it
	config.MaxAllowedPacket = 0        // ask the server
	config.Logger = &mysql.NopLogger{} // each error is also returned
	return config, config.Apply(mysql.Charset("utf8mb4", ""))
}

// parseDSN returns nil for a DSN that is malformed or names no database.
func parseDSN(dsn string) *mysql.Config {
	var login *url.Userinfo
	if strings.HasPrefix(dsn, "mysql://") {
		address, err := url.Parse(dsn)
		// An @ after the host means that a character of the password was taken for the host's end.
		if err != nil || strings.Contains(address.EscapedPath()+address.RawQuery+address.Fragment, "@") {
			return nil
		}
		host := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "3306"))
		login, dsn = address.User, fmt.Sprintf("tcp(%s)%s?%s", host, address.EscapedPath(), address.RawQuery)
	}
	config, err := mysql.ParseDSN(dsn)
	if err != nil || config.DBName == "" || (config.Net != "unix" && !strings.HasPrefix(config.Net, "tcp")) {
		return nil
	}
	if login != nil {
		config.User = login.Username()
		config.Passwd, _ = login.Password()
	}
	return config
}

func siteConfig(database *site.Database) *mysql.Config {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = database.User, database.Password, database.Name
	config.Net, config.Addr = siteAddress(database)
	return config
}

// siteAddress reads DB_HOST as PHP does, where localhost means a socket whatever the port.
func siteAddress(database *site.Database) (network, address string) {
	if strings.HasPrefix(database.Host, "/") {
		return "unix", database.Host
	}
	host, socket := database.Host, database.DefaultSocket
	if before, path, found := strings.Cut(host, ":/"); found {
		host, socket = before, "/"+path
	}
	var port string
	if name, number, err := net.SplitHostPort(host); err == nil {
		host, port = name, number
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		return "unix", cmp.Or(socket, "/tmp/mysql.sock")
	}
	return "tcp", net.JoinHostPort(strings.Trim(host, "[]"), cmp.Or(port, strconv.Itoa(cmp.Or(database.DefaultPort, 3306))))
}

func explainConnect(err error, config *mysql.Config) error {
	switch ErrorNumber(err) {
	case 0:
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return advice.With(fmt.Errorf("the database at %s is not trusted: %w", config.Addr, err),
				"check the CA file, and that the host is named as in its certificate")
		}
		return advice.With(fmt.Errorf("cannot reach the database at %s: %w", config.Addr, err), "check the address, and that the server is running")
	case codeAccessDenied, codeAccessDeniedNoPassword:
		return advice.With(fmt.Errorf("the database refused the login: %w", err), "check the user name and password")
	case codeNoLoginPlugin:
		// MySQL answers an unknown user as if it had some login plugin, which may be one that is turned off.
		return advice.With(fmt.Errorf("the database refused the login: %w", err), "check the user name, and that the server has the account's plugin")
	case codeServerFull, codeUserFull, codeUserLimit:
		return advice.With(fmt.Errorf("the database has no connection to spare: %w", err), "check who holds them, or raise that limit")
	case codeNoVariable:
		return advice.With(fmt.Errorf("the DSN has a parameter that neither the driver nor the server knows: %w", err), "remove it")
	case CodeDatabaseDenied, codeNoDatabase:
		return advice.With(fmt.Errorf("cannot use the database %q: %w", config.DBName, err), "check its name and the user's grants")
	}
	return fmt.Errorf("connect to the database at %s: %w", config.Addr, err)
}

// secure turns on TLS where the configuration or the site asks for it. It never falls back to plain text.
func (c Config) secure(config *mysql.Config) error {
	var asked site.TLS
	if c.DSN == "" && c.Site != nil {
		asked = c.Site.TLS
	}
	caFile := cmp.Or(c.CAFile, asked.CAFile)
	if caFile == "" && !asked.Required {
		return nil
	}

	// With no CA to go by, PHP encrypts without verifying, and so do we.
	settings := &tls.Config{InsecureSkipVerify: caFile == "" || (c.CAFile == "" && asked.SkipVerify)}
	if config.Net == "unix" {
		settings.ServerName = "localhost"
	}
	if caFile != "" {
		authority, err := os.ReadFile(caFile)
		if err != nil {
			return fmt.Errorf("read the database's CA file: %w", err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(authority) {
			return fmt.Errorf("the CA file %s holds no certificate in PEM form", caFile)
		}
	}
	if asked.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(asked.CertFile, cmp.Or(asked.KeyFile, asked.CertFile))
		if err != nil {
			return fmt.Errorf("read MYSQL_SSL_CERT and MYSQL_SSL_KEY: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	config.TLS, config.AllowFallbackToPlaintext = settings, false
	return nil
}
