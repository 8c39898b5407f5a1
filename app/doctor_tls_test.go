package app_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func selfSigned(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	dir := t.TempDir()
	return harness.WriteFile(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))),
		harness.WriteFile(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})))
}

func TestWorkerEncryptsExactlyWhenMysqliDoes(t *testing.T) {
	rigtest.Slow(t)
	cert, key := selfSigned(t)
	db, err := rigtest.Server(t, rig.ServerOptions{Args: []string{"--ssl-cert=" + cert, "--ssl-key=" + key}}).NewDatabase(t.Context())
	require.NoError(t, err)
	defer db.SQL.Close()
	env := inProcess(harness.On(t, db, rigtest.Site(t, db, rig.SiteOptions{Config: `@include __DIR__ . '/flags.php';`})))

	for flags, encrypts := range map[string]bool{
		"MYSQLI_CLIENT_SSL":                         true,
		"MYSQLI_CLIENT_SSL_DONT_VERIFY_SERVER_CERT": false,
	} {
		t.Run(flags, func(t *testing.T) {
			env := env.Within(t)
			harness.WriteFile(t, filepath.Join(env.Site.Dir, "flags.php"), "<?php define('MYSQL_CLIENT_FLAGS', "+flags+");")

			assert.Equal(t, encrypts, env.Eval(`echo $wpdb->get_var("SHOW SESSION STATUS LIKE 'Ssl_cipher'", 1);`) != "", "mysqli")
			assert.Equal(t, encrypts, strings.Contains(env.MustRun("doctor"), "over TLS"), "the worker")
		})
	}
}
