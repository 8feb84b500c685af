package tcp

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/conversation"
	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/executor"
)

const (
	// lastWords is how long what a peer sent before its reset may take to pass on.
	lastWords = 5 * time.Second
	// idlePoll is how often a connection is looked at while the agent shuts down.
	idlePoll = 50 * time.Millisecond
)

// Relay copies bytes both ways, buffered ones first, until both sides have
// finished, and closes them. A half-close passes through as one, and a reset as
// a reset. When the agent shuts down, it closes them as soon as they are idle.
//
// If the call's limits run out, that is reported to record, and the connections are
// reset unless the call is only observed. Where the connection itself is the call, the
// response timeout bounds the dependency's silence while it owes an answer.
func Relay(caller, upstream *sock.Conn, call *executor.Call, record *dependency.Call) {
	r := &relay{caller: caller, upstream: upstream, call: call, record: record, began: time.Now(), done: make(chan struct{})}
	caller.SetReadDeadline(time.Time{})
	upstream.SetReadDeadline(time.Time{})
	if record.Request.Kind == dependency.Connection {
		r.tracker = conversation.New(r.began)
		r.timesQueries = call.Mode != executor.Bypass && call.Timeouts.Response > 0
	} else {
		r.tracker = conversation.NewTunnel(r.began)
	}
	defer context.AfterFunc(record.Draining(), r.closeWhenIdle)()

	var watching, asking sync.WaitGroup
	if r.timesQueries || call.Mode != executor.Bypass && call.Timeouts.StreamIdle > 0 {
		watching.Go(r.enforceTimeouts)
	}
	asking.Go(func() { r.copy(upstream, caller, conversation.Client) })
	r.copy(caller, upstream, conversation.Server)
	asking.Wait()
	close(r.done)
	watching.Wait()

	if r.broken.Load() {
		r.abort()
	}
	caller.Close()
	upstream.Close()
}

type relay struct {
	caller, upstream *sock.Conn
	call             *executor.Call
	record           *dependency.Call
	tracker          *conversation.Tracker
	timesQueries     bool
	began            time.Time
	done             chan struct{} // closed when both directions have ended

	finished atomic.Int32 // directions that have ended
	broken   atomic.Bool  // a write has failed
	// ending is held while the relay ends the connections itself, which abort must not overtake.
	ending sync.Mutex
	// forwarding says, for each side, that its bytes are being written to the other.
	forwarding [2]atomic.Bool
	// moved is when bytes last arrived, and delivered when the caller last took some.
	// Both are times since began, and the latter is kept only if timesQueries.
	moved, delivered atomic.Int64
}

func (r *relay) copy(to, from *sock.Conn, side conversation.Side) {
	for {
		if (len(from.Buffered()) > 0 || from.Unseen() > 0) && r.forward(to, from, side) != nil {
			r.broken.Store(true)
			r.finished.Add(1)
			time.AfterFunc(lastWords, r.abort)
			return
		}
		var unread int64
		if from.Bulk() { // small messages are cheaper to copy
			unread = r.tracker.Skippable(side)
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

// forward shows the tracker what has arrived from a side, and passes it on.
func (r *relay) forward(to, from *sock.Conn, side conversation.Side) error {
	r.forwarding[side].Store(true)
	defer r.forwarding[side].Store(false)
	elapsed := time.Since(r.began) // cheaper than time.Now
	r.moved.Store(int64(elapsed))
	if n := from.Unseen(); n > 0 {
		r.tracker.Skip(side, n, r.began.Add(elapsed))
	} else {
		r.tracker.Read(side, from.Buffered(), r.began.Add(elapsed))
	}
	if r.timesQueries && r.tracker.Hidden() {
		r.record.NoteHiddenQueries()
	}

	err := to.Forward(from, len(from.Buffered()), time.Time{})
	if r.timesQueries && side == conversation.Server {
		r.delivered.Store(int64(time.Since(r.began)))
	}
	return err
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
	r.ending.Lock()
	defer r.ending.Unlock()
	r.caller.Abort()
	r.upstream.Abort()
}

// closeWhenIdle closes both connections in good order once nothing is under way.
func (r *relay) closeWhenIdle() {
	// After a write that was blocked, the tracker's times are old and more bytes may be
	// waiting. So it takes two looks in a row.
	for looks := 0; looks < 2; {
		select {
		case <-time.After(idlePoll):
		case <-r.done:
			return
		}
		looks++
		if r.forwarding[conversation.Client].Load() || r.forwarding[conversation.Server].Load() || !r.tracker.Idle(time.Now()) {
			looks = 0
		}
	}
	r.ending.Lock()
	defer r.ending.Unlock()
	r.caller.Close()
	r.upstream.Close()
}
