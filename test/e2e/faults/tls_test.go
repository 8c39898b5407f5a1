package faults_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

type identity struct {
	certificate       *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

// certify makes a certificate for 127.0.0.1 or, with no issuer, that of an authority.
func certify(t *testing.T, name string, issuer *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	made := &identity{key: key, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		BasicConstraintsValid: true, IsCA: issuer == nil,
	}}
	if issuer == nil {
		issuer = made
	} else {
		made.certificate.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	signed, err := x509.CreateCertificate(rand.Reader, made.certificate, issuer.certificate, &key.PublicKey, issuer.key)
	require.NoError(t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	dir := t.TempDir()
	made.certFile = writeFile(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	made.keyFile = writeFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})))
	return made
}

func TestTLS(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	authority, stranger := certify(t, "authority", nil), certify(t, "stranger", nil)
	server := certify(t, "server", authority)
	db := ownDatabase(t, rig.ServerOptions{Args: []string{
		"--ssl-ca=" + authority.certFile, "--ssl-cert=" + server.certFile, "--ssl-key=" + server.keyFile,
	}})
	site := siteOn(t, db, rig.SiteOptions{Config: `
		define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_SSL | (getenv('SITE_TRUSTS_ALL') ? MYSQLI_CLIENT_SSL_DONT_VERIFY_SERVER_CERT : 0));
		getenv('SITE_CA') && define('MYSQL_SSL_CA', getenv('SITE_CA'));`})
	asRoot(site, "ALTER USER ?@'%' REQUIRE SSL", db.User) // so whatever connects has TLS
	direct := site.WithoutPHP()
	bySocket, err := mysql.ParseDSN(db.DSN)
	require.NoError(t, err)
	bySocket.Net, bySocket.Addr = "unix", db.Server.Socket
	const flag = "QUEUETY_WORKER_TLS_CA="

	for name, c := range map[string]struct {
		env     *harness.Env
		refusal string
	}{
		"no TLS":                    {direct, "refused the login"},
		"flag":                      {with(direct, flag+authority.certFile), ""},
		"flag, wrong CA":            {with(direct, flag+stranger.certFile), "unknown authority"},
		"flag, wrong host":          {with(direct, flag+authority.certFile, "QUEUETY_WORKER_DSN="+bySocket.FormatDSN()), "localhost"},
		"flag, not a certificate":   {with(direct, flag+server.keyFile), "holds no certificate"},
		"flag overrules the DSN":    {with(direct, flag+stranger.certFile, "QUEUETY_WORKER_DSN="+db.DSN+"?tls=preferred"), "unknown authority"},
		"site, no CA":               {site, ""},
		"site":                      {with(site, "SITE_CA="+authority.certFile), ""},
		"site, wrong CA":            {with(site, "SITE_CA="+stranger.certFile), "unknown authority"},
		"site that does not verify": {with(site, "SITE_CA="+stranger.certFile, "SITE_TRUSTS_ALL=1"), ""},
		"flag overrules the site":   {with(site, flag+stranger.certFile, "SITE_TRUSTS_ALL=1"), "unknown authority"},
	} {
		result := c.env.Run("flush")
		assert.Equal(t, c.refusal == "", result.Code == 0, "%s: %s", name, result.Stderr)
		assert.Contains(t, result.Stderr, c.refusal, name)
	}
}

func TestTLSNeverFallsBackToPlainText(t *testing.T) {
	t.Parallel()
	env := goOnly(t) // its server offers no TLS, or a certificate of its own making

	result := env.Run("flush", "--dsn="+env.DB.DSN+"?allowFallbackToPlaintext=true", "--tls-ca="+certify(t, "authority", nil).certFile)

	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, "does not support TLS|is not trusted", result.Stderr)
}
