package bridge

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

var mail = purpose{handler: "mail"}

func unusedFork() *process {
	return &process{isFork: true, lifetime: lifetime{retireAt: time.Now().Add(time.Hour)}}
}

func forkUsedFor(want purpose, ago time.Duration) *process {
	proc := unusedFork()
	proc.purpose, proc.usedAt, proc.hasRun, proc.idleAt = want, time.Now().Add(-ago), true, time.Now()
	return proc
}

// fullPool starts no process.
func fullPool(t *testing.T, size int, idle ...*process) *Pool {
	return &Pool{ctx: t.Context(), opts: options.Bridge{Most: size}, size: size, idle: idle, inUse: map[string]int{}}
}

// busyPool has enough processes in use, one that is unused, and has just seen a quick use.
func busyPool(t *testing.T) *Pool {
	inUse := 2 * runtime.GOMAXPROCS(0)
	pool := fullPool(t, inUse+1, unusedFork())
	pool.inUse["mail"], pool.quickAt = inUse, time.Now()
	return pool
}

func TestQuickJobTakesAProcessThatIsJustReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, warm := busyPool(t), forkUsedFor(mail, 0)
		time.AfterFunc(time.Millisecond, func() { pool.release(warm) })

		got, err := pool.next(t.Context(), mail)

		require.NoError(t, err)
		assert.Same(t, warm, got)
	})
}

func TestWaitForAWarmProcessIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Pool)
		wait   time.Duration
	}{
		"no job was quick lately":  {func(p *Pool) { p.quickAt = time.Time{} }, 0},
		"few are in use":           {func(p *Pool) { p.size-- }, 0},
		"none is in use for it":    {func(p *Pool) { clear(p.inUse) }, 0},
		"an idle one is its own":   {func(p *Pool) { p.idle[0] = forkUsedFor(mail, 0) }, 0},
		"those in use turn slow":   {func(*Pool) {}, warmGap},
		"others keep taking those": {func(p *Pool) { p.quickAt = time.Now().Add(time.Hour) }, warmPatience},
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := busyPool(t)
			c.change(pool)
			idle, asked := pool.idle[0], time.Now()

			got, err := pool.next(t.Context(), mail)

			require.NoError(t, err, name)
			assert.Same(t, idle, got, name)
			assert.Equal(t, c.wait, time.Since(asked), name)
		})
	}
}

func TestIdleForkIsTakenOnlyForItsOwnHandlerAndSecond(t *testing.T) {
	keptMail := purpose{handler: "mail", sharing: kept}
	for name, c := range map[string]struct {
		usedFor purpose
		ago     time.Duration
		want    purpose
		taken   bool
	}{
		"the same handler":  {mail, requestTime - 1, mail, true},
		"too late":          {mail, requestTime, mail, false},
		"late, but kept":    {keptMail, time.Minute, keptMail, true},
		"another handler":   {keptMail, 0, purpose{handler: "other"}, false},
		"an isolated job":   {mail, 0, purpose{handler: "mail", sharing: isolated}, false},
		"a second callback": {purpose{}, 0, purpose{}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			used := forkUsedFor(c.usedFor, c.ago)
			pool := fullPool(t, 2, used, unusedFork())

			got, err := pool.next(t.Context(), c.want)

			require.NoError(t, err, name)
			assert.Equal(t, c.taken, got == used, name)
		})
	}
}
