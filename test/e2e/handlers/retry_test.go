package handlers

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func failing(runtime string) string {
	return fmt.Sprintf(`{"fail":"no","__queuety_runtime":{%s}}`, runtime)
}

func TestAttemptLimitComesFromPayloadThenHandlerThenRow(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		cases := []struct {
			name, handler, runtime string
			inRow, want            int
		}{
			{"row", k.act, "", 2, 2},
			{"zero in the row", k.act, "", 0, 1},
			{"handler above row", k.configured, "", 2, 4},
			{"handler below row", k.configured, "", 9, 4},
			{"payload above handler", k.configured, `,"max_attempts":5`, 2, 5},
			{"payload below handler", k.configured, `,"max_attempts":1`, 2, 1},
			{"zero in the payload", k.configured, `,"max_attempts":0`, 2, 4},
			{"text in the payload", k.act, `,"max_attempts":"5"`, 2, 2},
		}
		ids := make([]int64, len(cases))
		for i, c := range cases {
			ids[i] = env.Add(c.handler, failing(`"backoff":[0]`+c.runtime), columns{"max_attempts": c.inRow})
		}

		env.MustRun("flush", "--workers=2")

		for i, c := range cases {
			job := env.Job(ids[i])
			assert.Equal(t, []any{"buried", c.want, c.inRow}, []any{job.Status, job.Attempts, job.MaxAttempts}, c.name)
			assert.Len(t, env.Events(ids[i]), 3*c.want-1, c.name)
		}
	})
}

type backoffCase struct {
	name, handler, runtime string
	attempt, seconds       int
}

func assertBackoffs(t *testing.T, env *harness.Env, cases []backoffCase) {
	t.Helper()
	ids := make([]int64, len(cases))
	for i, c := range cases {
		ids[i] = env.Add(c.handler, failing(c.runtime), columns{"attempts": c.attempt - 1, "max_attempts": 255})
	}
	worker := env.Work("--workers=1")
	env.WaitForMarks(len(cases))
	worker.Stop()
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) { assertPutOff(t, env, ids[i], c.seconds) })
	}
}

func TestBackoff(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		assertBackoffs(t, env, []backoffCase{
			{"exponential by default", k.act, "", 1, 60},
			{"exponential, third", k.act, "", 3, 240},
			{"exponential, capped", k.act, "", 7, 3600},
			{"exponential, late", k.act, "", 200, 3600},
			{"linear", k.act, `"backoff":"linear"`, 3, 180},
			{"fixed", k.act, `"backoff":"fixed"`, 3, 60},
			{"list", k.act, `"backoff":[100,200,300]`, 2, 200},
			{"beyond a list", k.act, `"backoff":[100,200]`, 5, 200},
			{"handler's list", k.configured, "", 1, 700},
			{"beyond the handler's list", k.configured, "", 3, 1100},
			{"payload over handler", k.configured, `"backoff":"linear"`, 2, 120},
			{"unknown name over handler", k.configured, `"backoff":"golden"`, 3, 240},
		})
	})
}

func TestSiteBackoffIsTheFallback(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: `define('QUEUETY_RETRY_BACKOFF', 'fixed');`})
	assertBackoffs(t, env, []backoffCase{
		{"PHP", phpKind.act, "", 3, 60},
		{"Go", goKind.act, "", 3, 60},
		{"unknown name", phpKind.act, `"backoff":"golden"`, 3, 60},
		{"name in config()", `Handlers\Linear`, "", 3, 180},
	})
}

func TestAttemptsEndAt255(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		full := env.Add(k.act, tagged("full"), columns{"attempts": 255})
		filling := env.Add(k.act, failing(`"max_attempts":1000,"backoff":[0]`), columns{"attempts": 254})
		revived := env.Add(k.act, tagged("revived"), columns{"attempts": 254})

		env.MustRun("flush", "--workers=1")

		assert.Equal(t, []string{"", "revived"}, env.Tags())
		finish(t, env, revived)
		for _, id := range []int64{full, filling} {
			assert.Contains(t, burialOf(t, env, id).message, "255 attempts")
			assert.Equal(t, 255, env.Job(id).Attempts)
		}
	})
}
