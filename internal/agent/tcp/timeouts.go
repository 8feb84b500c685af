package tcp

import (
	"errors"
	"io"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/conversation"
	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const (
	// cancelTimeout bounds the request that cancels a query.
	cancelTimeout = 2 * time.Second
	// minUpload is the least unacknowledged data that may be an upload that the server is still reading.
	minUpload = 16 << 10
)

// enforceTimeouts works from outside, so that copying sets no deadline. Under Observe it
// reports each silence that would have timed out.
func (r *relay) enforceTimeouts() {
	var (
		// reported is when the last deadline that was reported ran out.
		reported time.Time
		// unsent is what the server had yet to take when that was last seen to change, at reading.
		unsent  int64
		reading time.Time
	)
	for {
		now := time.Now()
		deadline := r.deadline(executor.Transferring, r.began.Add(time.Duration(r.moved.Load())), reported, now)
		if r.timesQueries {
			deadline = deadline.Sooner(r.deadline(executor.Querying, later(r.silentSince(now), reading), reported, now))
		}
		if !deadline.Passed(now) {
			select {
			case <-deadline.Timer():
				continue
			case <-r.done:
				return
			}
		}

		left := r.upstream.Unacknowledged()
		if deadline.Limit == outcome.LimitResponse && left >= minUpload && left != unsent {
			unsent = left
			reading = now
			continue
		}
		r.record.End(deadline.Expired())
		if r.call.Enforced() {
			r.record.LogTimeout(deadline, r.cut())
			return
		}
		r.record.LogTimeout(deadline, dependency.Cancellation{})
		reported = deadline.At
	}
}

// deadline returns when a silence runs out. If it has been reported, that is the earliest
// time at which the next one could.
func (r *relay) deadline(phase executor.Phase, since, reported, now time.Time) executor.Deadline {
	if since.Before(reported) {
		since = now
	}
	return r.call.RuleDeadline(phase, since)
}

// silentSince returns since when the server has kept the caller waiting, or now if it has
// not. While the caller is slow to read, the server is not being listened to.
func (r *relay) silentSince(now time.Time) time.Time {
	since, owed := r.tracker.Waiting()
	if !owed || r.forwarding[conversation.Server].Load() {
		return now
	}
	return later(since, r.began.Add(time.Duration(r.delivered.Load())))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// cut resets both connections. PostgreSQL would run a query on regardless, so it is first
// asked to cancel it: a pooler forgets the key once the connection is gone.
func (r *relay) cut() dependency.Cancellation {
	r.ending.Lock()
	defer r.ending.Unlock()
	defer r.upstream.Abort()
	_, running := r.tracker.Waiting()
	request := r.tracker.CancelRequest()
	r.caller.Abort()
	if !running {
		return dependency.Cancellation{}
	}
	if request == nil {
		return dependency.Cancellation{Needed: true}
	}
	err := r.sendCancel(request)
	return dependency.Cancellation{Needed: true, Sent: err == nil, Err: err}
}

func (r *relay) sendCancel(request []byte) error {
	deadline := time.Now().Add(cancelTimeout)
	conn, err := r.record.DialAgain(r.upstream.RemoteAddr(), deadline)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.Write(request, deadline)
	if err != nil {
		return err
	}
	conn.SetReadDeadline(deadline)
	err = conn.Fill() // the server closes when it has acted
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
