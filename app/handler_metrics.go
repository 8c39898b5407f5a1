package app

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

func (p *program) metricsCommand() *cli.Command {
	return command{
		name: "metrics", usage: "show each handler's runs, times and error rate", example: "metrics --minutes=15",
		flags:  []cli.Flag{textFlag("minutes", "look back `N` minutes, or a time such as 2h (default: 60)"), formatFlag()},
		action: tabulated(withPluginTables, handlerMetrics),
	}.build()
}

func handlerMetrics(c *cli.Context, conn *connection) (*table, error) {
	given := cmp.Or(text(c, "minutes"), "60")
	spelled := given
	if _, err := strconv.ParseFloat(given, 64); err == nil {
		spelled += "m"
	}
	window, err := parseDuration("--minutes", spelled)
	if err != nil || window == 0 {
		return nil, fmt.Errorf("--minutes is %q, but must be a number above 0, or a time such as 90s or 2h", given)
	}
	clock, err := admin.ReadClock(c.Context, conn.site.DB)
	if err != nil {
		return nil, err
	}
	all, err := admin.MeasureHandlers(c.Context, conn.site.DB, clock.Shown().Add(-window).Truncate(time.Second))
	result := &table{
		columns:   []string{"handler", "completed", "failed", "avg_ms", "p95_ms", "error_rate"},
		whenEmpty: fmt.Sprintf("No metrics data found for the last %s minutes.", rounded(window.Minutes(), 2)),
	}
	for _, m := range all {
		result.add(m.Handler, m.Completed, m.Failed, rounded(m.AverageMS, 2), m.P95MS, rounded(float64(m.Failed)/float64(m.Completed+m.Failed), 4))
	}
	return result, err
}

// rounded is a number that is printed without an exponent in every format.
func rounded(value float64, decimals int) json.Number {
	scale := math.Pow10(decimals)
	return json.Number(strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64))
}
