package jobs

import (
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// BuryError asks for the job to be buried now, whatever attempts it has left. See [Bury].
type BuryError struct {
	Err error
}

// Bury wraps an error that no further attempt can cure. The request survives more wrapping.
func Bury(err error) error {
	return &BuryError{Err: err}
}

func (e *BuryError) Error() string {
	if e.Err == nil {
		return "buried by its handler"
	}
	return e.Err.Error()
}

func (e *BuryError) Unwrap() error {
	return e.Err
}

// SnoozeError asks for the job to run again later, at no cost in attempts. See [Snooze].
type SnoozeError struct {
	Delay time.Duration
}

// Snooze puts the job off by delay, which is rounded up to whole seconds and is at least one.
// The request survives wrapping.
func Snooze(delay time.Duration) error {
	return &SnoozeError{Delay: delay}
}

func (e *SnoozeError) Error() string {
	return fmt.Sprintf("snoozed for %s", e.Delay)
}

// RetryAfter passes on an API's request to come back after delay, or zero if it did not say when. It holds the job's key
// in each of its quotas, or else its handler, in all workers. The job then runs again, up to 20 times at no cost
// in attempts. The request survives wrapping.
func RetryAfter(delay time.Duration) error {
	return &retryAfterError{delay: delay}
}

type retryAfterError struct {
	delay time.Duration
}

func (e *retryAfterError) Error() string {
	if e.delay <= 0 {
		return "told to retry later"
	}
	return fmt.Sprintf("told to retry after %s", e.delay)
}

// resultOf turns what a handler returned into a verdict.
func resultOf(err error) attempt.Result {
	if err == nil {
		return attempt.Result{Verdict: attempt.Succeeded}
	}
	if unfit, ok := errors.AsType[*unfitPayloadError](err); ok {
		return attempt.Unreadable(unfit.error)
	}
	if _, ok := errors.AsType[*BuryError](err); ok {
		return attempt.Result{Verdict: attempt.FailedPermanently, Failure: failureOf(err)}
	}
	if snooze, ok := errors.AsType[*SnoozeError](err); ok {
		return attempt.Result{Verdict: attempt.Snoozed, Delay: max(snooze.Delay, time.Second), Note: err.Error()}
	}
	result := attempt.Result{Verdict: attempt.Failed, Failure: failureOf(err)}
	if retry, ok := errors.AsType[*retryAfterError](err); ok {
		result.RetryAfter = &attempt.Signal{Kind: attempt.Asked, Delay: retry.delay}
	}
	return result
}

// failureOf names the innermost error's type as the class, since wrappers say nothing about the cause.
func failureOf(err error) attempt.Failure {
	cause := err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	return attempt.Failure{Message: err.Error(), Class: fmt.Sprintf("%T", cause)}
}

// unfitPayloadError is a payload that does not fit the handler's type.
type unfitPayloadError struct {
	error
}
