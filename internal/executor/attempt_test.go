package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// unansweredUpload is a request whose body is all in buffers at once, and that gets no answer.
type unansweredUpload struct {
	size    int64
	backlog func(elapsed time.Duration) int64
	began   time.Time
	polls   int
}

func (u *unansweredUpload) Backlog() int64 {
	u.polls++
	return u.backlog(time.Since(u.began))
}

func (u *unansweredUpload) Attempt(_ context.Context, a *executor.Attempt) outcome.Result {
	u.began = time.Now()
	a.Sending(u)
	a.Sent(u.began, u.size)
	return awaitExpiry(a)
}

// awaitExpiry returns at once, with no Err, if the attempt has no deadline.
func awaitExpiry(a *executor.Attempt) outcome.Result {
	for {
		wake, expired := a.Check(time.Now())
		if expired.Err != nil || wake.IsZero() {
			return expired
		}
		time.Sleep(time.Until(wake))
	}
}

func (*unansweredUpload) Replayable() bool                       { return false }
func (*unansweredUpload) Retrying(outcome.Result, time.Duration) {}

func TestTheResponseTimeoutRunsFromTheLastRead(t *testing.T) {
	const size, second = 3_000_000, time.Second
	steady := func(elapsed time.Duration) int64 { return max(0, size-200*elapsed.Milliseconds()) } // for 15 s
	for _, test := range []struct {
		name         string
		upload       unansweredUpload
		writtenTotal bool
		limit        outcome.Limit
		after        time.Duration
		mostPolls    int
	}{
		{name: "a small body", upload: unansweredUpload{size: 100}, limit: outcome.LimitResponse, after: 10 * second},
		{name: "never read", upload: unansweredUpload{size: size, backlog: func(time.Duration) int64 { return size }}, limit: outcome.LimitResponse, after: 10 * second, mostPolls: 12},
		{name: "read steadily", upload: unansweredUpload{size: size, backlog: steady}, limit: outcome.LimitResponse, after: 25 * second, mostPolls: 72},
		{name: "a written total", upload: unansweredUpload{size: size, backlog: steady}, writtenTotal: true, limit: outcome.LimitTotal, after: 15 * second, mostPolls: 64},
		{
			name: "others' traffic", limit: outcome.LimitResponse, after: 10*second + second/2, mostPolls: 14,
			upload: unansweredUpload{size: size, backlog: func(elapsed time.Duration) int64 { return size + elapsed.Milliseconds()%500*1000 }},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				call := &executor.Call{Timeouts: rule.DefaultTimeouts()}
				call.Timeouts.TotalIncludesBodies = test.writtenTotal
				err := executor.New(executor.DefaultLimits()).Run(t.Context(), call, &test.upload)
				if err.Limit != test.limit || call.Duration() != test.after || test.upload.polls > test.mostPolls {
					t.Errorf("%v after %s and %d polls", err, call.Duration(), test.upload.polls)
				}
			})
		})
	}
}

// events is Work that reports some events, one a second, and then hears no more.
type events []func(a *executor.Attempt, now time.Time)

func (e events) Attempt(_ context.Context, a *executor.Attempt) outcome.Result {
	for _, event := range e {
		time.Sleep(time.Second)
		event(a, time.Now())
	}
	return awaitExpiry(a)
}

func (events) Replayable() bool                       { return false }
func (events) Retrying(outcome.Result, time.Duration) {}

func TestEventsBecomeDeadlinesAndBlame(t *testing.T) {
	const second = time.Second
	var (
		connecting = (*executor.Attempt).Connecting
		connected  = (*executor.Attempt).Connected
		interim    = (*executor.Attempt).Heard
		moved      = (*executor.Attempt).Moved
		head       = (*executor.Attempt).Head
		sending    = func(a *executor.Attempt, _ time.Time) { a.Sending(nil) }
		sent       = func(a *executor.Attempt, now time.Time) { a.Sent(now, 1) }
		on         = func(turn executor.Turn) func(*executor.Attempt, time.Time) {
			return func(a *executor.Attempt, _ time.Time) { a.WaitingOn(turn) }
		}
	)
	for _, test := range []struct {
		name           string
		events         events
		callerDeadline time.Duration
		limit          outcome.Limit
		after          time.Duration
		outcome        outcome.Outcome
		unsent         bool
	}{
		{name: "silence", limit: outcome.LimitResponse, after: 5 * second, outcome: outcome.Failure},
		{name: "a dial", events: events{connecting}, limit: outcome.LimitConnect, after: 3 * second, outcome: outcome.Failure, unsent: true},
		{name: "silence after a dial", events: events{connecting, connected}, limit: outcome.LimitResponse, after: 7 * second, outcome: outcome.Failure},
		{name: "an interim response", events: events{interim}, limit: outcome.LimitResponse, after: 6 * second, outcome: outcome.Failure},
		{name: "many of those", events: events{interim, interim, interim, interim}, limit: outcome.LimitTotal, after: 8 * second, outcome: outcome.Failure},
		{name: "silence after an upload", events: events{sending, moved, moved, sent}, limit: outcome.LimitResponse, after: 9 * second, outcome: outcome.Failure},
		{name: "an upload that is not read", events: events{sending, moved}, limit: outcome.LimitIdle, after: 22 * second, outcome: outcome.Failure},
		{name: "an upload that stops coming", events: events{sending, moved, on(executor.CallerToSend)}, limit: outcome.LimitIdle, after: 22 * second, outcome: outcome.Neutral},
		{name: "a stream that is open at its own deadline", events: events{sending, on(executor.CallerToSend)}, callerDeadline: 4 * second, limit: outcome.LimitCaller, after: 4 * second, outcome: outcome.Failure},
		{name: "a body that stops coming", events: events{head, moved}, limit: outcome.LimitIdle, after: 22 * second, outcome: outcome.Failure},
		{name: "a body that is not read", events: events{head, on(executor.CallerToRead)}, limit: outcome.LimitIdle, after: 21 * second, outcome: outcome.Neutral},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				call := &executor.Call{Timeouts: rule.Timeouts{Connect: 2 * second, Response: 5 * second, Total: 8 * second, Idle: 20 * second}}
				if test.callerDeadline > 0 {
					call.CallerDeadline = time.Now().Add(test.callerDeadline)
				}
				err := executor.New(executor.DefaultLimits()).Run(t.Context(), call, test.events)
				if got := call.Result(); err == nil || err.Limit != test.limit || call.Duration() != test.after || got.Outcome != test.outcome || got.Unsent != test.unsent {
					t.Errorf("%+v after %s", got, call.Duration())
				}
			})
		})
	}
}
