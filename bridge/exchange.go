package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

func (p *process) send(req request) error {
	if p.info != nil && req.Op != "" && p.parent == nil {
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
	// fix is what to do about a boot that failed.
	fix string
}

func (e *deathError) Error() string {
	return e.Message
}

const (
	diedClass   = `QueuetyWorker\ProcessDied`
	exitedClass = `QueuetyWorker\Exited`
)

// read returns the next reply, and deals with what comes in the middle of the work.
func (p *process) read(ctx context.Context, onSignal func(attempt.Signal)) (reply, error) {
	rep, err := readReply(p.reader)
	for ; err == nil && (rep.Question != nil || rep.Heard != nil || rep.Report != nil); rep, err = readReply(p.reader) {
		switch {
		case rep.Question != nil:
			p.answer(ctx, *rep.Question)
		case rep.Report != nil:
			p.hear(rep.Report)
		case onSignal != nil:
			onSignal(rep.Heard.signal())
		}
	}
	p.code.Add(rep.Loaded, rep.Packages, p.began)
	p.spent, p.done, p.cacheIsFull = p.spent || rep.Spent, p.done || rep.Last, rep.CacheIsFull
	if rep.Secret != "" || rep.Site != nil {
		p.output.learn(rep.Secret, rep.Site != nil)
	}
	p.redact(rep.Failure)
	p.redact(rep.Died)
	return rep, err
}

// receive waits for a reply. If ctx ends first, the process is stopped.
func (p *process) receive(ctx context.Context, onSignal func(attempt.Signal)) (reply, *deathError) {
	answered := make(chan struct{})
	spare := context.AfterFunc(ctx, func() { p.interrupt(answered) })
	rep, err := p.read(ctx, onSignal)
	stopped := !spare()
	if stopped {
		answered <- struct{}{}
		p.spent = true
	}
	if err == nil && rep.Died == nil && !rep.Ended {
		return rep, nil
	}

	p.spent = true
	death := &deathError{Failure: attempt.Failure{Class: diedClass}}
	switch {
	case stopped:
		p.abandoned, death.interruption = true, context.Cause(ctx)
		death.Message = "PHP was stopped: " + death.interruption.Error()
	case rep.Died != nil:
		death.Failure, death.fix = *rep.Died, p.output.conceal(rep.Fix)
	case errors.Is(err, errProtocol):
		p.kill()
		death.Message = err.Error()
	default:
		death.Failure = p.death()
	}
	return rep, death
}

// death is for a process that has closed its channel without a word.
func (p *process) death() attempt.Failure {
	if !timing.Within(p.exited, stopGrace) {
		p.kill()
		<-p.exited
	}
	failure := attempt.Failure{Class: diedClass, Message: fmt.Sprintf("The PHP process died (%s)", p.status)}
	if p.parent == nil {
		failure.Trace = p.output.last()
	}
	return failure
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
	return p.receive(ctx, nil)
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
