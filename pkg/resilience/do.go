package resilience

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Repeat says whether a function given to Do may run again after it may have
// had its effect.
type Repeat bool

const (
	// AtMostOnce runs it again only if it provably did nothing: it failed to
	// dial, or returned an error marked with NotSent.
	AtMostOnce Repeat = false
	// Idempotent runs it again after any failure.
	Idempotent Repeat = true
)

// Do calls attempt under the guard's rules, and returns what it last returned.
// attempt must return when its context ends, which is at the response timeout.
//
// An error counts against the breaker unless it is marked with Answered, or ctx
// has ended before the call was overdue. Do's own errors, and those of attempt that count, are an *Error.
func Do[T any](ctx context.Context, guard *Guard, repeat Repeat, attempt func(context.Context) (T, error)) (T, error) {
	work := &function[T]{attempt: attempt}
	call := &work.call
	guard.executor.Prepare(ctx, call, breaker.Subject{Operation: guard.operation}, bool(repeat))
	if err := guard.executor.Run(ctx, call, work); err != nil {
		return work.value, err
	}
	call.End(call.Result())
	return work.value, work.err
}

// Answered marks an error as the answer of a healthy dependency, such as "not
// found". Do returns err itself, with no retry. Answered(nil) is nil.
func Answered(err error) error { return mark(err, false) }

// NotSent marks an error as proof that the dependency did not act, so that even
// an AtMostOnce call is retried. NotSent(nil) is nil.
func NotSent(err error) error { return mark(err, true) }

type markedError struct {
	error
	notSent bool // else answered
}

func (e markedError) Unwrap() error { return e.error }

func mark(err error, notSent bool) error {
	if err == nil {
		return nil
	}
	return markedError{err, notSent}
}

// function is the executor.Work of Do.
type function[T any] struct {
	call    executor.Call
	attempt func(context.Context) (T, error)
	value   T
	err     error
}

func (f *function[T]) Attempt(caller context.Context, attempt *executor.Attempt) Result {
	call := &f.call
	if err := call.GaveUp(caller); err != nil {
		return executor.NotAttempted(err)
	}
	deadline := attempt.Deadline()
	ctx, cancel := deadline.Context(caller)
	defer cancel()
	f.value, f.err = f.attempt(ctx)
	if f.err == nil {
		return Result{Outcome: Success}
	}

	marked, isMarked := errors.AsType[markedError](f.err)
	if isMarked && !marked.notSent {
		if f.err == error(marked) { //nolint:errorlint // A mark further in must stay, with what wraps it.
			f.err = marked.error
		}
		return Result{Outcome: Success}
	}
	result := Result{Outcome: Failure, Err: &Error{Cause: Failed}, Retryable: true}
	network, _ := errors.AsType[*net.OpError](f.err)
	dialling := network != nil && network.Op == "dial"
	switch {
	case call.GaveUp(caller) != nil:
		result = outcome.Abandoned(nil)
	case deadline.Passed(call.Now()): // a socket's timer for it may fire before ctx's
		result = deadline.Expired()
		result.Unreachable = dialling
	case dialling:
		result = outcome.DialFailed(nil)
	}
	result.Err.Err, result.Unsent = f.err, isMarked || dialling
	return result
}

func (*function[T]) Replayable() bool               { return true }
func (*function[T]) Retrying(Result, time.Duration) {}
