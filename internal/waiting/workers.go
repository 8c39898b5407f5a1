package waiting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// checkWorkers comes last, since it is the job's turn only if nothing else holds it.
func (in *inquiry) checkWorkers(ctx context.Context) error {
	job := in.job
	onQueue := slices.DeleteFunc(slices.Clone(in.fleet.Members), func(m fleet.Member) bool { return !m.Serves(job.Queue) })
	if len(onQueue) == 0 {
		in.add(NoWorker, "No live worker serves its queue.").advise("Start one with `work --queue=%s`.", job.Queue)
		return nil
	}

	servedInGo, err := fleet.GoHandlers(ctx, in.store.DB)
	if err != nil {
		return err
	}
	isGo := servedInGo[job.Handler]
	able := slices.DeleteFunc(onQueue, func(m fleet.Member) bool {
		can := m.Abilities
		return can != nil && !slices.Contains(can.GoHandlers, job.Handler) && (isGo || !can.PHP)
	})
	ready := slices.DeleteFunc(slices.Clone(able), func(m fleet.Member) bool {
		return m.Problem() != "" && (!isGo || m.Abilities.InMaintenance || m.Abilities.IsStopping)
	})
	switch {
	case len(able) == 0 && isGo:
		in.add(NoHandler, "No live worker on its queue has the Go handler %s.", job.Handler).advise("Start one, or give the name back to PHP with `handler forget`.")
	case len(able) == 0:
		in.add(NoHandler, "No live worker on its queue has the handler %s: none of them runs PHP.", job.Handler).advise("Start one with --path.")
	case len(ready) == 0:
		in.add(NoWorker, "No worker on its queue can run it now. %s:%d says: %s", able[0].Host, able[0].PID, able[0].Problem())
	case len(in.reasons) == 0:
		earlier, err := in.findEarlierQueue(ctx, ready)
		if earlier == "" {
			in.awaitTurn(ready)
			return err
		}
		in.add(EarlierQueue, "Each worker on its queue has jobs of an earlier queue to run first, such as those of %s.", earlier).
			advise("Give it a worker of its own with `work --queue=%s`.", job.Queue)
	}
	return nil
}

// findEarlierQueue names a queue with jobs that can run, if every worker has such a one before the job's.
func (in *inquiry) findEarlierQueue(ctx context.Context, ready []fleet.Member) (name string, err error) {
	hasWork := map[string]bool{}
	for _, m := range ready {
		can := cmp.Or(m.Abilities, &fleet.Abilities{PHP: true})
		if !can.PHP && in.fleet.Busy(m) < m.Slots {
			return "", nil // what is runnable there may be for PHP
		}
		own := slices.IndexFunc(m.Queues, func(other string) bool { return rows.Fold(other) == rows.Fold(in.job.Queue) })
		first := slices.IndexFunc(m.Queues[:max(own, 0)], func(other string) bool {
			key := fmt.Sprint(other, can.GoHandlers)
			if _, isKnown := hasWork[key]; !isKnown && err == nil {
				hasWork[key], _, err = queue.AnyRunnable(ctx, in.store.On([]string{other}), can.GoHandlers)
			}
			return hasWork[key]
		})
		if first < 0 || err != nil {
			return "", err
		}
		name = m.Queues[first]
	}
	return name, nil
}

func (in *inquiry) awaitTurn(able []fleet.Member) {
	var slots, busy int
	for _, m := range able {
		slots, busy = slots+m.Slots, busy+in.fleet.Busy(m)
	}
	ahead := fmt.Sprint(in.around.Ahead)
	if in.around.MoreAhead {
		ahead = "at least " + ahead
	}
	text := fmt.Sprintf("It waits only for its turn. Busy slots: %d of %d. Due jobs before it in its queue: %s.", busy, slots, ahead)
	if busy < slots {
		text += " If it does not start, look in the workers' logs."
	}
	in.add(Turn, "%s", text)
}

// findHolder explains a job that is processing.
func (in *inquiry) findHolder() {
	isThis := func(job fleet.RunningJob) bool { return job.ID == in.job.ID }
	for _, m := range in.fleet.Members {
		switch i := slices.IndexFunc(m.Jobs, isThis); {
		case i < 0 && !slices.ContainsFunc(m.Returned, isThis):
			continue
		case m.Alive && i < 0:
			in.add(Running, "Its handler has returned in worker %s:%d. It is completed when its PHP process has done its deferred work.", m.Host, m.PID)
		case m.Alive && len(m.Jobs) > m.Slots:
			in.add(Running, "Worker %s:%d claimed it %s ago, with more jobs than it has slots, so it may not have started.", m.Host, m.PID, m.Jobs[i].For)
		case m.Alive:
			in.add(Running, "Worker %s:%d has been running it for %s.", m.Host, m.PID, m.Jobs[i].For)
		default:
			in.add(Abandoned, "Its worker %s:%d has been silent for %s. Any running worker will recover it.",
				m.Host, m.PID, m.Silence.Truncate(time.Second)).advise("So will `recover`.")
		}
		return
	}
	if i := slices.IndexFunc(in.fleet.Others, isThis); i >= 0 {
		in.add(Running, "A worker that is not in the fleet, such as the plugin's, reserved it %s ago. "+
			"If that has died, the job is recovered after QUEUETY_STALE_TIMEOUT.", in.fleet.Others[i].For)
	}
}
