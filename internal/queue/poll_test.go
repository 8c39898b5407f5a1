package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/engine"
)

// besideOthers is a source whose first claim finds a slot in use by another.
type besideOthers struct {
	*Source
	hasClaimed, rested bool
}

func (s *besideOthers) Claim(room func() engine.Room) (engine.Batch, error) {
	if s.hasClaimed {
		return s.Source.Claim(room)
	}
	batch, err := s.Source.Claim(func() engine.Room { return engine.Room{Idle: 1} })
	s.hasClaimed, s.rested, s.idleUntil = true, !s.idleUntil.IsZero(), time.Now().Add(time.Hour)
	return batch, err
}

func TestFlushRestsBesideOtherSourcesAndEndsWithThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Flush)
	source := &besideOthers{Source: newSource(f.config)}

	require.NoError(t, engine.New(f.config.Slots, source).Run(t.Context(), nil))

	assert.True(t, source.rested)
}
