// Command limitworker is a user's program for the tests of limits. GO_LIMIT, such as "8 1s", stands for its deployed code.
package main

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
)

func main() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "free", act.Handler)
	jobs.Register(reg, "limited", act.Handler, deployedLimit()...)
	jobs.Register(reg, "span", span)
	jobs.Register(reg, "grouped", span, jobs.Group("api", 2))
	jobs.Register(reg, "costly", span, jobs.Cost(3))
	jobs.Register(reg, "ask", ask)
	app.Main(reg)
}

func deployedLimit() []jobs.Option {
	runsText, windowText, found := strings.Cut(os.Getenv("GO_LIMIT"), " ")
	if !found {
		return nil
	}
	runs, badRuns := strconv.Atoi(runsText)
	window, badWindow := time.ParseDuration(windowText)
	if err := errors.Join(badRuns, badWindow); err != nil {
		panic(err)
	}
	return []jobs.Option{jobs.RateLimit(runs, window)}
}

// span also marks its end, so that the trace shows how many ran at once.
func span(ctx context.Context, job *jobs.Job, script act.Script) error {
	return errors.Join(act.Handler(ctx, job, script), act.Mark("/"+script.Tag, nil))
}

type question struct {
	About string `json:"about"`
}

func ask(ctx context.Context, _ *jobs.Job, q question) error {
	limited, badLimited := limiter.FromContext(ctx).IsLimited(ctx, q.About)
	wait, badWait := limiter.FromContext(ctx).TimeUntilAvailable(ctx, q.About)
	return errors.Join(badLimited, badWait, act.Mark("answer", map[string]any{"limited": limited, "seconds": wait.Seconds()}))
}
