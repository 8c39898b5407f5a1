//go:build linux

package packaging_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// Without -trimpath most of the build is in Go's cache already, and compression would take longer than the rest.
var buildVars = []string{
	"VERSION=v1.2.3-rc1", "MAINTAINER=Package Test <packages@queuety-worker.example>", "SOURCE_DATE_EPOCH=1767225600",
	"GOFLAGS=-trimpath=false", "DPKG_DEB_COMPRESSOR_LEVEL=0",
}

func TestPackage(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	run(t, "dpkg-deb", "--version")
	dist, root := filepath.Join(t.TempDir(), "my dist"), t.TempDir()
	output(t, command(t, buildVars, filepath.Join(repository, "scripts/package"), "--into="+dist, "linux/"+runtime.GOARCH))
	deb := filepath.Join(dist, "queuety-worker_1.2.3~rc1_"+runtime.GOARCH+".deb")
	run(t, "dpkg-deb", "--extract", deb, root)
	binary := filepath.Join(root, "usr/bin/queuety-worker")

	t.Run("checksums", func(t *testing.T) {
		check := command(t, nil, "sha256sum", "--check", "SHA256SUMS")
		check.Dir = dist
		assert.Contains(t, output(t, check), filepath.Base(deb))
	})
	t.Run("binary is static and knows its version", func(t *testing.T) {
		file, err := elf.Open(binary)
		require.NoError(t, err)
		defer file.Close()
		assert.Nil(t, file.Section(".interp"))
		assert.Contains(t, run(t, binary, "--version"), "queuety-worker 1.2.3-rc1 (go")
	})
	t.Run("binary runs a PHP job", func(t *testing.T) {
		env := harness.WithSite(t, rig.SiteOptions{})
		id := env.Add(`Plain\Act`, `{}`)
		output(t, command(t, append(env.Vars, "TEST_DIR="+env.Dir), binary, "flush"))
		assert.Equal(t, "completed", env.Job(id).Status)
	})
	t.Run("only root reads the settings", func(t *testing.T) {
		assert.Regexp(t, `(?m)^-rw------- root/root .* \./etc/queuety-worker/default\.env$`, run(t, "dpkg-deb", "--contents", deb))
	})
	t.Run("deployments set only variables that work reads", func(t *testing.T) {
		help := run(t, binary, "work", "--help")
		for _, file := range []string{"deploy/systemd/default.env", "deploy/kubernetes.yaml", "docker-compose.yml", "Dockerfile"} {
			variables := regexp.MustCompile(`QUEUETY_WORKER_\w+`).FindAllString(read(t, repository, file), -1)
			require.NotEmpty(t, variables, file)
			for _, variable := range variables {
				assert.Contains(t, help, "[$"+variable+"]", file)
			}
		}
	})
	t.Run("man page", func(t *testing.T) {
		page := run(t, "man", "--warnings", "--local-file", filepath.Join(root, "usr/share/man/man1/queuety-worker.1.gz"))
		assert.NotContains(t, page, "warning:")
		assert.Contains(t, page, "--shutdown-timeout=TIME")
	})
	t.Run("unit", func(t *testing.T) { checkUnit(t, root) })
	t.Run("completion", func(t *testing.T) { checkCompletion(t, root) })
	t.Run("lintian", func(t *testing.T) { run(t, "lintian", "--fail-on=error,warning", deb) })
}

// checkUnit verifies the unit, alone and with its drop-in. systemd only warns of a misspelled setting, so it must print nothing.
func checkUnit(t *testing.T, root string) {
	t.Helper()
	units := t.TempDir()
	unit := strings.ReplaceAll(read(t, root, "usr/lib/systemd/system/queuety-worker@.service"), "=/usr/bin/", "="+root+"/usr/bin/")
	for _, content := range []string{unit, unit + read(t, root, "usr/share/queuety-worker/strict.conf")} {
		require.NoError(t, os.WriteFile(filepath.Join(units, "queuety-worker@.service"), []byte(content), 0o644))
		assert.Empty(t, run(t, "systemd-analyze", "verify", "--man=no", filepath.Join(units, "queuety-worker@default.service")))
	}
}

func TestPackageRefusesBadInput(t *testing.T) {
	t.Parallel()
	for want, bad := range map[string]struct{ variable, target string }{
		"unknown target 'windows/amd64'": {"VERSION=1", "windows/amd64"},
		"the version is '1 2'":           {"VERSION=1 2", "linux/amd64"},
	} {
		dist := filepath.Join(t.TempDir(), "dist")
		script := command(t, buildVars, filepath.Join(repository, "scripts/package"), "--into="+dist, bad.target)
		script.Env = append(script.Env, bad.variable)
		printed, _ := script.CombinedOutput()
		assert.Equal(t, 1, script.ProcessState.ExitCode())
		assert.Contains(t, string(printed), want)
		assert.NoDirExists(t, dist)
	}
}
