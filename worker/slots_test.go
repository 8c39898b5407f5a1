package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyBriefTasksThatKeepTheirPaceCountAsFreeing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := make(chan struct{})
		defer close(end)
		s := newSlots(4, func(*task) { <-end })
		for _, duration := range []time.Duration{0, time.Millisecond, time.Millisecond, 2 * claimTime} {
			s.add(&task{pick: pick{forecast: forecast{duration: duration}}})
		}
		freeing := func() int {
			space, _ := s.room(false)
			return space.freeing
		}
		assert.Equal(t, 2, freeing())

		s.add(&task{})
		assert.Equal(t, 1, freeing(), "a waiting task gets one of the slots")

		time.Sleep(time.Second)
		assert.Zero(t, freeing())
	})
}
