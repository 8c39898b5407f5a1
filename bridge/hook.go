package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Call has the site work WP-Cron or Action Scheduler, and decodes what it returns into answer.
// Once a hook has a process, it no longer ends with ctx, since nothing would repeat it: only its timeout and [Options.Cut] stop it.
func (s *Site) Call(ctx context.Context, call attempt.Call, answer any) attempt.Result {
	args, _ := json.Marshal(call.Args) // they are plain data
	req := request{Op: call.Scheduler, Method: call.Method, payload: args}
	want := s.purpose("", borrowed, call.Backlog)
	want.forCron = true
	if call.Hook != "" {
		want.handler, want.sharing, want.awaitsRest = call.Scheduler+":"+call.Hook, s.sharingOf(nil), true
		return s.fire(ctx, want, req, call, answer)
	} else if call.Polls {
		want.handler, want.sharing = call.Scheduler, kept
	}
	rep, death, err := s.perform(ctx, want, req)
	if err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: err}
	} else if result, failed := failureOf(rep, death, s.siteTimeout()); failed {
		return result
	}
	return decodeAnswer(rep, answer)
}

func decodeAnswer(rep reply, answer any) attempt.Result {
	if err := json.Unmarshal(rep.Answer, answer); err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: fmt.Errorf("%w: %w", errProtocol, err)}
	}
	return attempt.Result{Verdict: attempt.Succeeded}
}

func (s *Site) fire(ctx context.Context, want purpose, req request, call attempt.Call, answer any) attempt.Result {
	mayFire := true
	proc, err := s.deliver(ctx, want, req, func(proc *process) bool {
		missing := proc.missingPlugins()
		mayFire = len(missing) == 0 || call.Lacks == nil || call.Lacks(missing)
		return mayFire
	})
	if err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: err}
	} else if !mayFire {
		proc.done = true
		s.release(proc)
		return attempt.Result{Verdict: attempt.NotStarted, Err: attempt.ErrMissingPlugin}
	}

	var report attempt.Report
	proc.hear = func(part json.RawMessage) {
		_ = json.Unmarshal(part, &report) // Run.php has made it
		if report.Printed = proc.output.conceal(report.Printed); call.Hear != nil {
			call.Hear(report)
		}
	}
	if call.OnSignal != nil {
		proc.holds = map[string]func(attempt.Signal){"": call.OnSignal}
	}
	result, rep := s.awaitHook(proc, call, answer)
	proc.countJob(rep, result.Verdict == attempt.Failed)
	if !report.Began || call.Ended == nil {
		s.release(proc)
		return result
	}
	s.releaseWith(proc, result, func(final attempt.Result) {
		if final.Crashed {
			call.Ended(&final.Failure)
		} else {
			call.Ended(nil)
		}
	})
	return result
}

func (s *Site) awaitHook(proc *process, call attempt.Call, answer any) (attempt.Result, reply) {
	timeout := cmp.Or(call.Timeout, s.siteTimeout())
	uncut, cut := context.WithCancelCause(context.Background())
	defer cut(nil)
	go func() {
		select {
		case <-s.opts.Cut:
			cut(attempt.ErrAborted)
		case <-uncut.Done():
		}
	}()
	ctx, cancel := withLimit(uncut, timeout)
	defer cancel()
	rep, death := proc.receive(ctx, call.OnSignal)
	if death != nil && errors.Is(death.interruption, attempt.ErrAborted) {
		death.Failure = attempt.Failure{Class: attempt.StoppedClass, Message: "It was cut short, because its worker was made to stop."}
	}
	if result, failed := failureOf(rep, death, timeout); failed {
		return result, rep
	}
	return decodeAnswer(rep, answer), rep
}

// missingPlugins returns the files of the active plugins that the boot has missed, or that have gone since.
func (p *process) missingPlugins() (files []string) {
	for file, wasMissed := range p.info.PluginFiles {
		if _, err := os.Stat(file); err != nil || wasMissed {
			files = append(files, file)
		}
	}
	return files
}
