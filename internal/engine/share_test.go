package engine

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// backlog is a source of tasks that all take the same time, and is each of them too.
type backlog struct {
	list
	kind  string
	takes time.Duration
	// quick has them prefetched, and php has them need PHP. atOnce, if set, is how many may run side by side.
	quick, php bool
	atOnce     int
	// pause is how long after a task's end the next can be found.
	pause time.Duration
	wake  func()

	lock       sync.Mutex
	left, held int
	endedAt    time.Time
	starts     []time.Time
}

func flood(takes time.Duration) *backlog {
	return &backlog{takes: takes, quick: takes < prefetchTime, left: math.MaxInt}
}

func (b *backlog) Start(_, _ context.Context, wake func()) error {
	b.wake = wake
	return nil
}

func (b *backlog) add(tasks int) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.left += tasks
}

func (b *backlog) Weight() (weight Weight) {
	if b.quick {
		weight = Weight{duration: b.takes, prefetch: prefetchTasks}
	}
	if b.php {
		weight.PHP = weight.Load()
	}
	return weight
}

func (b *backlog) Claim(measure func() Room) (Batch, error) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if wait := b.pause - time.Since(b.endedAt); wait > 0 {
		return Batch{Kind: b.kind, Wait: wait}, nil
	}
	room, batch := measure(), Batch{Kind: b.kind, Wait: time.Second}
	if b.php {
		room.Idle = room.IdleForPHP()
	}
	for b.left > 0 && (b.atOnce == 0 || b.held < b.atOnce) && room.Take(b.Weight(), b.quick) {
		batch.Tasks, b.left, b.held = append(batch.Tasks, b), b.left-1, b.held+1
	}
	batch.NeedsSlot = room.NeedsSlot
	return batch, nil
}

func (b *backlog) Run(context.Context) attempt.Result {
	b.lock.Lock()
	b.starts = append(b.starts, time.Now())
	b.lock.Unlock()
	time.Sleep(b.takes)
	return attempt.Result{Verdict: attempt.Succeeded}
}

func (b *backlog) Finish(_ context.Context, result attempt.Result) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if b.held, b.endedAt = b.held-1, time.Now(); result.Verdict == attempt.NotStarted {
		b.left++
	}
	b.wake()
}

// slotsIn returns how many slots it has had on average in the span that ends now.
func (b *backlog) slotsIn(span time.Duration) float64 {
	b.lock.Lock()
	defer b.lock.Unlock()
	var used time.Duration
	for _, began := range b.starts {
		used += max(min(time.Since(began), span)-max(time.Since(began)-b.takes, 0), 0)
	}
	return float64(used) / float64(span)
}

func (b *backlog) started() int {
	b.lock.Lock()
	defer b.lock.Unlock()
	return len(b.starts)
}

// joinSite takes a site's kinds of work, which come in the same order for all sites.
func joinSite(t *testing.T, w *Worker, kinds ...*backlog) *Set {
	var sources []Source
	for i, b := range kinds {
		b.kind, sources = fmt.Sprint(i), append(sources, b)
	}
	set, err := w.Join(sources...)
	require.NoError(t, err)
	return set
}

// mostBusy lets time pass, and returns the most slots that it saw in use.
func mostBusy(w *Worker, span time.Duration) (most int) {
	for range span / (23 * time.Millisecond) {
		time.Sleep(23 * time.Millisecond)
		busy, _ := w.Slots()
		most = max(most, busy)
	}
	return most
}

func TestKindsAndSitesGetEqualSlotTimeWhateverTheirTasksTake(t *testing.T) {
	const ms = time.Millisecond
	for _, slots := range []int{1, 3, 4} {
		for _, takes := range [][]time.Duration{{40 * ms, 3000 * ms}, {25 * ms, 45 * ms}, {700 * ms, 40 * ms, 100 * ms}} {
			for _, asSites := range []bool{false, true} {
				synctest.Test(t, func(t *testing.T) {
					w, stop := startHost(t, slots)
					var all []*backlog
					for i, each := range takes {
						if all = append(all, flood(each)); asSites {
							joinSite(t, w, all[i])
						}
					}
					if !asSites {
						joinSite(t, w, all...)
					}

					const span = 18 * time.Second
					time.Sleep(span)

					name, sum := fmt.Sprint(slots, takes, asSites), 0.0
					for _, b := range all {
						assert.InEpsilon(t, all[0].slotsIn(span), b.slotsIn(span), 0.15, name)
						sum += b.slotsIn(span)
					}
					assert.Greater(t, sum, 0.97*float64(slots), name)
					require.NoError(t, stop())
				})
			}
		}
	}
}

func TestSiteWithThreeKindsGetsNoMoreThanOneWithOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 4)
		lone, kinds := flood(200*time.Millisecond), []*backlog{flood(40 * time.Millisecond), flood(100 * time.Millisecond), flood(300 * time.Millisecond)}
		joinSite(t, w, kinds...)
		joinSite(t, w, lone)

		time.Sleep(15 * time.Second)

		assert.InDelta(t, 2, lone.slotsIn(15*time.Second), 0.1)
		for _, kind := range kinds {
			assert.InDelta(t, 2.0/3, kind.slotsIn(15*time.Second), 0.1)
		}
		require.NoError(t, stop())
	})
}

func TestTimeWithoutWorkEarnsNoCredit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 1)
		w.AllowExtra(0)
		early, late := flood(100*time.Millisecond), &backlog{takes: 100 * time.Millisecond}
		joinSite(t, w, early, late)
		time.Sleep(time.Minute)
		late.add(1000)

		assert.Equal(t, 1, mostBusy(w, 4*time.Second), "short tasks need no extra slot")

		assert.InDelta(t, 0.5, early.slotsIn(4*time.Second), 0.1)
		require.NoError(t, stop())
	})
}

func TestEveryKindStartsAndGoesOnBesideLongTasks(t *testing.T) {
	for _, slots := range []int{1, 4} {
		for _, quick := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				w, stop := startHost(t, slots)
				w.AllowExtra(ExtraSlots)
				actions, events, jobs := flood(40*time.Second), &backlog{takes: time.Minute, php: true}, &backlog{takes: 10 * time.Millisecond, quick: quick, php: true}
				actions.php = true
				joinSite(t, w, actions, events, jobs)
				assert.Equal(t, slots, mostBusy(w, 5*time.Second), "a kind that is alone gets no extra slot")

				events.add(5)
				jobs.add(50)

				assert.Equal(t, slots+2, mostBusy(w, 2*time.Second))
				assert.Equal(t, []int{slots, 1, 50}, []int{actions.started(), events.started(), jobs.started()})
				require.NoError(t, stop())
			})
		}
	}
}

func TestTasksThatWereTakenForQuickHoldUpNoOtherKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 2)
		w.AllowExtra(0)
		events := &backlog{kind: "event", takes: time.Minute}
		_, err := w.Join(&list{pending: append(times(100, time.Millisecond), times(10, time.Minute)...)}, events)
		require.NoError(t, err)
		time.Sleep(time.Second)
		events.add(5)

		assert.Equal(t, 3, mostBusy(w, 1500*time.Millisecond))

		assert.Equal(t, 1, events.started())
		require.NoError(t, stop())
	})
}

func TestPHPTakesOnlyTheExtraSlotsThatItIsAllowed(t *testing.T) {
	for _, phpSlots := range []int{2, 4} {
		for extra := range 3 {
			synctest.Test(t, func(t *testing.T) {
				w, stop := startHost(t, 4)
				w.LimitPHP(phpSlots)
				w.AllowExtra(extra)
				kinds := []*backlog{{left: 100}, {}, {}}
				for _, kind := range kinds {
					kind.takes, kind.php = time.Minute, true
				}
				joinSite(t, w, kinds...)
				time.Sleep(time.Second)
				kinds[1].add(100)
				kinds[2].add(100)

				assert.Equal(t, phpSlots+extra, mostBusy(w, 5*time.Second))
				require.NoError(t, stop())
			})
		}
	}
}

func TestWorkerThatIsAllowedNoExtraSlotKeepsToItsNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 2)
		for _, takes := range []time.Duration{20 * time.Millisecond, time.Second, 5 * time.Second, 5 * time.Second} {
			joinSite(t, w, flood(takes))
		}

		assert.Equal(t, 2, mostBusy(w, 15*time.Second))
		require.NoError(t, stop())
	})
}

func TestEveryKindStartsHoweverManySitesAreFloodedWithAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 2)
		w.AllowExtra(0)
		for range 8 {
			joinSite(t, w, flood(40*time.Second))
		}
		assert.Equal(t, 2+quietSlots, mostBusy(w, 2*time.Second))
		events, jobs := flood(time.Minute), flood(time.Minute)
		joinSite(t, w, &backlog{}, events)
		joinSite(t, w, &backlog{}, flood(time.Minute))
		time.Sleep(time.Second)
		joinSite(t, w, &backlog{}, &backlog{}, jobs)

		assert.Equal(t, 2+ExtraSlots, mostBusy(w, time.Second))

		assert.Equal(t, []int{1, 1}, []int{events.started(), jobs.started()})
		require.NoError(t, stop())
	})
}

func TestFloodedSitesLeaveTheExtraSlotsToQuietOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 2)
		w.AllowExtra(0)
		for range 4 {
			joinSite(t, w, flood(10*time.Second))
		}
		time.Sleep(12 * time.Second)
		joinSite(t, w, flood(10*time.Second)).Resume(0)
		assert.Equal(t, 2, mostBusy(w, 2*time.Second))
		quiet := &backlog{takes: 100 * time.Millisecond, left: 3}
		joinSite(t, w, quiet)

		time.Sleep(time.Second)

		assert.Equal(t, 3, quiet.started())
		require.NoError(t, stop())
	})
}

func TestSerialBacklogKeepsItsSlotAndLeavesTheRest(t *testing.T) {
	for _, others := range []time.Duration{10 * time.Millisecond, 3 * time.Second} {
		for _, pause := range []time.Duration{0, 5 * time.Millisecond} {
			synctest.Test(t, func(t *testing.T) {
				w, stop := startHost(t, 4)
				serial, other := &backlog{takes: 5 * time.Millisecond, left: math.MaxInt, atOnce: 1, pause: pause}, flood(others)
				joinSite(t, w, serial, other, &backlog{})

				time.Sleep(4 * time.Second)

				assert.InDelta(t, float64(serial.takes)/float64(serial.takes+pause), serial.slotsIn(2*time.Second), 0.02)
				assert.InDelta(t, 3, other.slotsIn(2*time.Second), 0.05)
				require.NoError(t, stop())
			})
		}
	}
}
