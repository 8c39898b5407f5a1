package app

import (
	"cmp"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/alert"
	"github.com/queuety-worker/queuety-worker/internal/daemon"
)

func alertFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("alert-url", "post alerts as JSON to this `URL`, such as a webhook of Slack or Mattermost"),
		textFlag("alert-after", "alert when due work has waited for this `TIME`, and no pause, limit or quota is why (default: 10m)"),
		textFlag("ping-url", "request this `URL` each minute while the worker is ready"),
	}
}

// testAlertFlag has no environment variable, since doctor may run with the worker's.
func testAlertFlag() cli.Flag {
	return &cli.BoolFlag{Name: "test-alert", Usage: "post a test to --alert-url", DisableDefaultText: true}
}

// parseTestAlert returns the receiver that doctor is to try, if any.
func parseTestAlert(c *cli.Context) (*alert.Receiver, error) {
	alerts, err := parseAlerts(c)
	if err != nil || !c.Bool("test-alert") {
		return nil, err
	} else if alerts.AlertTo == nil {
		return nil, errors.New("--test-alert needs --alert-url")
	}
	return alerts.AlertTo, nil
}

func parseAlerts(c *cli.Context) (daemon.Alerts, error) {
	alertTo, badAlert := alert.NewReceiver("--alert-url", text(c, "alert-url"))
	pingTo, badPing := alert.NewReceiver("--ping-url", text(c, "ping-url"))
	after, badAfter := parseDuration("--alert-after", cmp.Or(text(c, "alert-after"), alert.DefaultAfter.String()))
	if badAfter == nil && after < 5*time.Second {
		badAfter = errors.New("--alert-after must be at least 5s")
	}
	return daemon.Alerts{AlertTo: alertTo, PingTo: pingTo, AlertAfter: after}, cmp.Or(badAlert, badPing, badAfter)
}
