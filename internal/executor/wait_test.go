package executor_test

import (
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

func (u *unansweredUpload) Attempt(call *executor.Call) outcome.Result {
	u.began = time.Now()
	wait := call.Wait(executor.Awaiting, u.began)
	wait.Sending(u)
	wait.Sent(u.began, u.size)
	for {
		deadline, wake := wait.Check(time.Now())
		if deadline.Passed(time.Now()) {
			return deadline.Expired()
		}
		<-wake.Timer()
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
		{name: "a written total", upload: unansweredUpload{size: size, backlog: steady}, writtenTotal: true, limit: outcome.LimitTotal, after: 15 * second, mostPolls: 60},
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
