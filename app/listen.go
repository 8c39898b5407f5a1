package app

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/monitor"
)

func listenFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("listen", "serve the dashboard, /metrics, /healthz and /readyz at this `ADDRESS`, such as 127.0.0.1:9180"),
		textFlag("listen-token", "the `TOKEN` that the dashboard and /metrics ask for; required beyond loopback"),
		textFlag("listen-hosts", "the host `NAMES` by which they are reached, separated by commas (default: localhost and IP addresses)"),
	}
}

// listen returns nil without --listen.
func listen(ctx context.Context, c *cli.Context, out *console) (*monitor.Server, error) {
	if text(c, "listen") == "" {
		return nil, nil
	}
	config, err := monitor.NewConfig(text(c, "listen"), text(c, "listen-token"), list(c.String("listen-hosts")))
	if err != nil {
		return nil, err
	}
	if text(c, "listen-hosts") != "" && text(c, "listen-token") == "" {
		out.log.Warn("with no token, whoever reaches the worker through a proxy can read payloads and retry jobs; set QUEUETY_WORKER_LISTEN_TOKEN")
	}
	server, err := monitor.Listen(ctx, config, out.log)
	if err == nil {
		out.say("Listening on %s", server.URL())
	}
	return server, err
}
