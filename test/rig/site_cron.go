package rig

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// RequestCron has php-cgi serve a GET for address, which names the site's wp-cron.php, and waits for its end.
// PHP gets a memory_limit of 128M, and the environment variables in vars, as NAME=value.
// An error quotes the response and PHP's log.
func (s *Site) RequestCron(ctx context.Context, address string, vars ...string) error {
	target, err := url.Parse(address)
	if err != nil {
		return fmt.Errorf("request wp-cron.php: %w", err)
	}
	cmd := exec.CommandContext(ctx, "php-cgi", "-d", "memory_limit=128M", "-d", "register_argc_argv=0", "-d", "zend.exception_ignore_args=1")
	cmd.Dir, cmd.Env = s.Dir, append(s.cgiVars(target), vars...)
	// A web server passes on little of its own environment.
	for _, name := range []string{"PATH", "TMPDIR", "PHPRC", "PHP_INI_SCAN_DIR", "LD_LIBRARY_PATH"} {
		if value, isSet := os.LookupEnv(name); isSet {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	_, err = outputOf(cmd)
	return err
}

func (s *Site) cgiVars(target *url.URL) []string {
	port := "80"
	var vars []string
	if target.Scheme == "https" {
		port, vars = "443", []string{"HTTPS=on"}
	}
	return append(vars,
		"GATEWAY_INTERFACE=CGI/1.1",
		"REDIRECT_STATUS=200",
		"REMOTE_ADDR=127.0.0.1",
		"SERVER_PROTOCOL=HTTP/1.1",
		"SERVER_NAME="+target.Hostname(),
		"SERVER_PORT="+cmp.Or(target.Port(), port),
		"HTTP_HOST="+target.Host,
		"REQUEST_METHOD=GET",
		"REQUEST_URI="+target.RequestURI(),
		"QUERY_STRING="+target.RawQuery,
		// A network's rewrite rules take the site's folder off the script's name.
		"SCRIPT_NAME=/"+strings.TrimPrefix(target.Path, s.requestPath),
		"SCRIPT_FILENAME="+filepath.Join(s.Dir, "wp-cron.php"),
		"DOCUMENT_ROOT="+s.Dir,
	)
}
