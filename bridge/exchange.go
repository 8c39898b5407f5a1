package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

func (p *process) send(req request) error {
	if req.Op != "" && !p.isFork {
		p.output.forget()
	}
	err := writeRequest(p.writer, req)
	p.spent = p.spent || err != nil
	return err
}

// deathError is the end of a process that owed a reply.
type deathError struct {
	attempt.Failure
	// interruption is why we killed it, if we did.
	interruption error
}

func (e *deathError) Error() string {
	return e.Message
}

// holdKey gives the context of a job its attempt.Job.Hold.
type holdKey struct{}

// receive waits for a reply. If ctx ends first, the process is stopped.
func (p *process) receive(ctx context.Context) (reply, *deathError) {
	answered := make(chan struct{})
	spare := context.AfterFunc(ctx, func() { p.interrupt(answered) })
	rep, err := readReply(p.reader)
	for ; err == nil && (rep.Question != nil || rep.RetryAfter != nil); rep, err = readReply(p.reader) {
		if rep.Question != nil {
			p.answer(ctx, *rep.Question)
		} else if hold, ok := ctx.Value(holdKey{}).(func(attempt.RetryAfter)); ok && hold != nil {
			hold(*rep.RetryAfter)
		}
	}
	stopped := !spare()
	if stopped {
		answered <- struct{}{}
	}
	p.spent, p.memory = p.spent || rep.Spent || stopped, rep.Memory
	rep.bootBegan = p.bootBegan
	p.opts.Watcher.Loaded(rep.Loaded, p.bootBegan)
	if rep.Secret != "" || rep.Site != nil {
		p.output.learn(rep.Secret, rep.Site != nil)
	}
	if err == nil && rep.Died == nil {
		p.redact(rep.Failure)
		return rep, nil
	}

	p.spent = true
	death := &deathError{Failure: attempt.Failure{Class: `QueuetyWorker\ProcessDied`}}
	switch {
	case stopped:
		death.interruption = context.Cause(ctx)
		death.Message = "PHP was stopped: " + death.interruption.Error()
		p.endJob(true)
	case rep.Died != nil:
		death.Failure = *rep.Died
		p.redact(&death.Failure)
		p.endJob(false)
	case errors.Is(err, errProtocol):
		p.kill()
		death.Message = err.Error()
	default:
		p.stop()
		if death.Message = fmt.Sprintf("The PHP process died (%s)", p.status); !p.isFork {
			death.Trace = p.output.last()
		}
	}
	return rep, death
}

func (p *process) answer(ctx context.Context, question rows.UsageQuery) {
	state, err := p.opts.Usage(ctx, question)
	answer := usage{Registered: !state.Rule.Limit.IsZero(), Limited: state.Full, Seconds: policy.WholeSeconds(state.Wait)}
	if err != nil {
		answer.Error = err.Error()
	}
	_ = p.send(request{Usage: &answer}) // if the process is gone, the next read says so
}

func (p *process) redact(failure *attempt.Failure) {
	if failure != nil {
		failure.Message, failure.Trace = p.output.conceal(failure.Message), p.output.conceal(failure.Trace)
	}
}

// ask sends a request and waits for its reply, for at most limit if that is above zero.
func (p *process) ask(ctx context.Context, limit time.Duration, req request) (reply, *deathError) {
	ctx, cancel := withLimit(ctx, limit)
	defer cancel()
	_ = p.send(req) // if the process is gone, receive says why
	return p.receive(ctx)
}

// timeoutError ends a context that withLimit made.
type timeoutError struct {
	limit time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("it gave no answer within %s", e.limit)
}

func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, timeoutError{limit})
}
