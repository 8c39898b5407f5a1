package timing

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEveryCountsTheWorkInItsIntervalAndUntilDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5500*time.Millisecond)
		defer cancel()
		calls := 0
		work := func() {
			calls++
			time.Sleep(250 * time.Millisecond)
		}
		Every(ctx, time.Second, work)
		assert.Equal(t, 6, calls)
		assert.False(t, Sleep(ctx, time.Hour))

		began := time.Now()
		Until(t.Context(), time.Second, func() bool {
			work()
			return calls == 8
		})
		assert.Equal(t, 1500*time.Millisecond, time.Since(began))
	})
}

func TestOutlastCountsFromTheStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		longer, cancel := Outlast(ctx, time.Second)
		defer cancel()
		<-longer.Done()
		assert.Equal(t, time.Minute+time.Second, time.Since(began))
	})
}

func TestThrottleSilencesEachKeyForItsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines Throttle
		assert.False(t, lines.Forget("a"))
		assert.True(t, lines.Allows("a", time.Minute))
		assert.False(t, lines.Allows("a", time.Minute))
		assert.True(t, lines.Allows("b", 24*time.Hour))
		time.Sleep(time.Minute)
		assert.True(t, lines.Allows("a", time.Minute))
		assert.True(t, lines.Forget("a"))
		assert.True(t, lines.Allows("a", time.Minute))

		for i := range 5000 {
			lines.Allows(strconv.Itoa(i), time.Second)
			time.Sleep(time.Second)
		}
		assert.Less(t, len(lines.silentTo), 1100, "old keys are dropped")
		assert.False(t, lines.Allows("b", time.Hour))
	})
}
