package attempt

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRowIsAsOldAsTheFirstLookThatReachedItsID(t *testing.T) {
	for name, c := range map[string]struct {
		// looks are a second apart, and the last was a second ago.
		looks []int64
		ages  map[int64]time.Duration
	}{
		"before any look":          {nil, map[int64]time.Duration{1: 0}},
		"rising ids":               {[]int64{10, 20, 30}, map[int64]time.Duration{1: 3, 10: 3, 11: 2, 20: 2, 30: 1, 31: 0}},
		"nothing new":              {[]int64{10, 10, 10}, map[int64]time.Duration{10: 3, 11: 0}},
		"the newest have gone":     {[]int64{10, 20, 15}, map[int64]time.Duration{10: 3, 15: 2, 16: 0}},
		"ids that are given again": {[]int64{10, 0, 5}, map[int64]time.Duration{1: 1, 5: 1, 10: 0}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var arrivals Arrivals
				for _, newest := range c.looks {
					arrivals.Note(newest)
					time.Sleep(time.Second)
				}
				for id, seconds := range c.ages {
					assert.Equal(t, seconds*time.Second, time.Since(arrivals.Since(id)), "id %d", id)
				}
			})
		})
	}
}

func TestOldLooksAreForgottenAndTheirRowsStayOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var arrivals Arrivals
		for id := range int64(1000) {
			arrivals.Note(id)
			time.Sleep(time.Second)
		}
		assert.Less(t, len(arrivals.seen), 100)
		assert.Greater(t, time.Since(arrivals.Since(1)), arrivalMemory)
	})
}
