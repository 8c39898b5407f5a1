package monitor

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// shortestToken cannot be guessed, so that failed logins need no limit.
const shortestToken = 16

// Config says where to listen, and whom to answer.
type Config struct {
	address *net.TCPAddr
	token   string
	// madeToken reports that none was given, so that the operator gets this one in a link.
	madeToken bool
	// hosts are the names by which a request may address the worker, besides localhost.
	hosts []string
}

// NewConfig reads the values of --listen, --listen-token and --listen-hosts. A port alone is one on loopback, where a missing token is made.
func NewConfig(address, token string, hosts []string) (Config, error) {
	spelled := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(address), "http://"), "/")
	if !strings.Contains(spelled, ":") {
		spelled = "127.0.0.1:" + spelled
	}
	host, port, err := net.SplitHostPort(spelled)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return Config{}, fmt.Errorf("--listen is %q, but must be a port or an address such as 127.0.0.1:9180", address)
	}
	config := Config{token: token}
	if config.address, err = net.ResolveTCPAddr("tcp", spelled); err != nil {
		return Config{}, fmt.Errorf("--listen is %q, whose host is unknown: %w", address, err)
	}
	if host != "" {
		config.hosts = []string{hostName(spelled)}
	}
	for _, entry := range hosts {
		name, err := parseHost(entry)
		if err != nil {
			return Config{}, err
		}
		config.hosts = append(config.hosts, name)
	}

	switch {
	case config.isLoopback() && token == "":
		config.token, config.madeToken = rand.Text(), true
	case config.isLoopback():
	case token == "":
		return Config{}, fmt.Errorf("--listen=%s can be reached from other machines, so it needs a token: "+
			"set QUEUETY_WORKER_LISTEN_TOKEN, or listen on 127.0.0.1:%s", address, port)
	case len(token) < shortestToken:
		return Config{}, errors.New("beyond loopback, --listen-token must have at least 16 characters; `openssl rand -hex 16` makes one")
	}
	return config, nil
}

func (c Config) isLoopback() bool {
	return c.address.IP.IsLoopback()
}

// parseHost takes a name alone, with a port, or as a URL.
func parseHost(entry string) (string, error) {
	spelled := entry
	if !strings.Contains(entry, "://") {
		spelled = "//" + entry
	}
	parsed, err := url.Parse(spelled)
	if err != nil || parsed.Hostname() == "" || strings.Contains(entry, "*") {
		return "", fmt.Errorf("--listen-hosts has %q, but needs whole names such as jobs.example.com", entry)
	}
	return hostName(parsed.Host), nil
}

// hostName drops the port, which a tunnel or a proxy changes, and the differences of spelling.
func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}
