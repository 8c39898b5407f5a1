package worker

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/limiter"
)

func TestNoModeSpinsOnceTheJobsThatWaitedAreGone(t *testing.T) {
	t.Parallel()
	admission := limiter.NewAdmission(nil, slog.New(slog.DiscardHandler))
	need := rows.Need{Group: "g", GroupLimit: 1}
	ticket, _ := admission.Check(need)
	admission.Start(1, ticket)
	admission.Check(need)
	require.Zero(t, admission.NextChance(pollInterval), "the meter is due to be read")

	for _, mode := range []options.Mode{options.Forever, options.Flush, options.Once} {
		c := &claimer{worker: &worker{admission: admission, backlog: newBacklog(&table{})}, last: roundResult{exhausted: true}}
		c.opts.Mode = mode
		assert.Equal(t, pollInterval, c.pauseAfterRound(false), mode)
	}
}
