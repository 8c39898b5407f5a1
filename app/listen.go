package app

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/queuety-worker/queuety-worker/internal/monitor"
)

func listenFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("listen", "serve the dashboard, /metrics, /healthz and /readyz at this `ADDRESS`, such as 127.0.0.1:9180"),
		textFlag("listen-token", "the `TOKEN` that the dashboard and /metrics ask for; required beyond loopback (default: a new one for the dashboard, given as a link)"),
		textFlag("listen-hosts", "the host `NAMES` by which they are reached, separated by commas (default: localhost and IP addresses)"),
	}
}

// parseListen returns nil without --listen.
func parseListen(c *cli.Context) (*monitor.Config, error) {
	if text(c, "listen") == "" {
		return nil, nil
	}
	config, err := monitor.NewConfig(text(c, "listen"), text(c, "listen-token"), list(c.String("listen-hosts")))
	return &config, err
}

// listen returns nil without --listen.
func listen(ctx context.Context, c *cli.Context, out *console) (*monitor.Server, error) {
	config, err := parseListen(c)
	if config == nil || err != nil {
		return nil, err
	}
	if text(c, "listen-hosts") != "" && text(c, "listen-token") == "" {
		out.log.Warn("with no token given, whoever reaches the worker through a proxy can read /metrics; set QUEUETY_WORKER_LISTEN_TOKEN")
	}
	server, err := monitor.Listen(ctx, *config, out.log)
	if err == nil {
		out.say("Listening on %s", server.URL())
	}
	return server, err
}

// handOverLink shows the link with a made token on a terminal. Any other output may be a log that others read,
// so there it names a file that only this user can, and which the returned function removes.
func (c *console) handOverLink(server *monitor.Server) (remove func()) {
	if server == nil || server.Link() == "" {
		return func() {}
	}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		fmt.Fprintln(c.stdout, "Open the dashboard at", server.Link())
		return func() {}
	}
	// systemd sets the variable. It gives the service a /tmp that the operator does not see.
	file, err := os.CreateTemp(os.Getenv("RUNTIME_DIRECTORY"), "queuety-worker-link-")
	if err == nil {
		_, err = fmt.Fprintln(file, server.Link())
		err, remove = cmp.Or(err, file.Close()), func() { _ = os.Remove(file.Name()) } // its token ends with this process
	} else {
		remove = func() {}
	}
	if err != nil {
		c.log.Warn("the dashboard's link cannot be stored; to use the dashboard, set QUEUETY_WORKER_LISTEN_TOKEN", "error", err)
	} else {
		c.say("The dashboard's link is in %s", file.Name())
	}
	return remove
}
