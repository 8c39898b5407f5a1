package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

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
