package tcp

import (
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// lastWords is how long what a peer sent before its reset may take to pass on.
const lastWords = 5 * time.Second

// Relay copies bytes both ways, buffered ones first, until both sides have
// finished, and closes them. A half-close passes through as one, and a reset as
// a reset.
//
// If the call's limits run out, timedOut is called, and the connections are
// reset unless the call is only observed. With queries, the response timeout
// bounds the dependency's silence after the caller has written.
func Relay(caller, upstream *sock.Conn, call *executor.Call, queries bool, timedOut func(outcome.Result)) {
	r := &relay{caller: caller, upstream: upstream, began: time.Now()}
	caller.SetReadDeadline(time.Time{})
	upstream.SetReadDeadline(time.Time{})

	var watching, asking sync.WaitGroup
	finished := make(chan struct{})
	queries = queries && call.Timeouts.Response > 0
	r.watched = call.Mode != executor.Bypass && (queries || call.Timeouts.StreamIdle > 0)
	if r.watched {
		watching.Go(func() { r.watch(call, queries, finished, timedOut) })
	}
	asking.Go(func() { r.copy(upstream, caller) })
	r.copy(caller, upstream)
	asking.Wait()
	close(finished)
	watching.Wait()

	if r.broken.Load() {
		r.abort()
	}
	caller.Close()
	upstream.Close()
}

type relay struct {
	caller, upstream *sock.Conn
	finished         atomic.Int32 // directions that have ended
	broken           atomic.Bool  // a write has failed

	// The rest is kept only if the relay is watched.
	watched bool
	began   time.Time
	// Both are times since began. asked is zero while no query is unanswered.
	moved, asked atomic.Int64
}

func (r *relay) copy(to, from *sock.Conn) {
	for {
		if n := len(from.Buffered()); n > 0 || from.Unseen() > 0 {
			r.note(from)
			if to.Forward(from, n, time.Time{}) != nil {
				r.broken.Store(true)
				r.finished.Add(1)
				time.AfterFunc(lastWords, r.abort)
				return
			}
		}
		var unread int64
		if from.Bulk() { // small messages are cheaper to copy
			unread = math.MaxInt64
		}
		if err := from.FillFor(to, unread); errors.Is(err, io.EOF) && !r.broken.Load() {
			r.halfClose(to, from)
			return
		} else if err != nil {
			r.abort()
			return
		}
	}
}

// halfClose passes on that from has finished. If to has not, it keeps an eye on
// from: that may have gone for good, and to may never say another word.
func (r *relay) halfClose(to, from *sock.Conn) {
	last := r.finished.Add(1) == 2
	to.CloseWrite()
	if last {
		to.InterruptRead()
	} else if reset, _ := from.AwaitHangup(true); reset && r.finished.Load() < 2 {
		r.abort()
	}
}

func (r *relay) abort() {
	r.caller.Abort()
	r.upstream.Abort()
}

func (r *relay) note(from *sock.Conn) {
	if !r.watched {
		return
	}
	now := int64(time.Since(r.began))
	r.moved.Store(now)
	if from == r.upstream {
		now = 0
	}
	r.asked.Store(now)
}

// watch enforces the timeouts from outside, so that copying sets no deadline.
func (r *relay) watch(call *executor.Call, queries bool, finished <-chan struct{}, timedOut func(outcome.Result)) {
	for {
		now := time.Now()
		deadline := call.RuleDeadline(executor.Transferring, r.began.Add(time.Duration(r.moved.Load())))
		if queries {
			asked := now // at the earliest
			if since := r.asked.Load(); since != 0 {
				asked = r.began.Add(time.Duration(since))
			}
			deadline = deadline.Sooner(call.RuleDeadline(executor.Querying, asked))
		}
		if deadline.Passed(now) {
			timedOut(deadline.Expired())
			if call.Enforced() {
				r.abort()
			}
			return
		}
		select {
		case <-deadline.Timer():
		case <-finished:
			return
		}
	}
}
