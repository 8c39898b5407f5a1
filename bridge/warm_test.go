package bridge

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// busyPool has enough processes in use, one idle that is cold, and has just seen a quick use.
func busyPool(t *testing.T) *Pool {
	return &Pool{
		ctx: t.Context(), passing: make(chan *process), size: 2*runtime.GOMAXPROCS(0) + 1,
		idle: []*process{{idleAt: time.Now().Add(-time.Second)}}, quickAt: time.Now(),
	}
}

func TestQuickJobTakesAProcessThatIsJustReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, warm := busyPool(t), &process{retireAt: time.Now().Add(time.Hour)}
		time.AfterFunc(time.Millisecond, func() { pool.release(warm) })

		got, err := pool.next(t.Context(), true)

		require.NoError(t, err)
		assert.Same(t, warm, got)
	})
}

func TestReplacementOfASpentProcessIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, asked := busyPool(t), time.Now()

		_, err := pool.next(t.Context(), false)

		require.NoError(t, err)
		assert.Zero(t, time.Since(asked))
	})
}

func TestWaitForAWarmProcessIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Pool)
		wait   time.Duration
	}{
		"no job was quick lately": {func(p *Pool) { p.quickAt = time.Time{} }, 0},
		"few are in use":          {func(p *Pool) { p.size-- }, 0},
		"an idle one is warm":     {func(p *Pool) { p.idle[0].idleAt = time.Now() }, 0},
		"those in use turn slow":  {func(*Pool) {}, warmGap},
		"others keep taking them": {func(p *Pool) { p.quickAt = time.Now().Add(time.Hour) }, warmPatience},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := busyPool(t)
			c.change(pool)
			idle, asked := pool.idle[0], time.Now()

			got, err := pool.next(t.Context(), true)

			require.NoError(t, err, name)
			assert.Same(t, idle, got, name)
			assert.Equal(t, c.wait, time.Since(asked), name)
		})
	}
}
