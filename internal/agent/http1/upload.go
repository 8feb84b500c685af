package http1

import (
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/replay"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// maxWhole is the largest body that is sent in one write with its head, before
// anything is read. Any socket takes that much without blocking.
const maxWhole = 16 << 10

// uploadState is how far an attempt's upload has come.
type uploadState = int32

const (
	// uploadOver: all was sent, or no upload was started.
	uploadOver uploadState = iota
	awaitingCaller
	awaitingDependency
	// dependencyStopped: it closed the connection without reading it all.
	dependencyStopped
	// callerFailed: it went away or broke the framing, as err says.
	callerFailed
)

// upload sends a request's body. One that arrived with its head is kept in
// whole. Any other is sent by a goroutine for each attempt, so that the answer
// can flow meanwhile; that owns the caller's reading side while it runs.
type upload struct {
	from   *sock.Conn
	body   *wire.Body
	whole  []byte
	replay *replay.Buffer

	to      *link
	stopped chan struct{} // nil unless a goroutine was started
	// ended may be read once the upload is not running.
	began, quietUntil, ended time.Time
	moved                    atomic.Int64 // when bytes last did, as time since began
	state                    atomic.Int32
	// streamed is set from begin if the body needs the goroutine, and read once
	// all of it has left the caller.
	streamed bool
	read     atomic.Bool
	err      error
}

// begin looks at as much of the body as came with the head.
func (u *upload) begin(from *sock.Conn, request *wire.Request, kept *replay.Buffer) error {
	u.from, u.body, u.replay = from, &request.Body, kept
	trial, buffered := request.Body, from.Buffered()
	n, err := trial.Scan(buffered[:min(len(buffered), maxWhole)], nil)
	u.streamed = !trial.Done()
	if err == nil && !u.streamed {
		u.whole, *u.body = append(u.whole, buffered[:n]...), trial
		from.Discard(n)
		u.replay.Borrow(u.whole, trial.Payload())
		u.noteEnd()
	}
	return err
}

// start sends head, then what earlier attempts sent, then the rest. done is
// called when the state is final, unless all was sent before quietUntil.
func (u *upload) start(to *link, head []byte, quietUntil time.Time, done func()) {
	u.to, u.began, u.quietUntil, u.stopped = to, time.Now(), quietUntil, make(chan struct{})
	u.moved.Store(0)
	u.state.Store(awaitingDependency)
	go func() {
		defer close(u.stopped)
		state := u.send(head)
		u.ended = time.Now()
		if u.state.Store(state); state != uploadOver || !time.Now().Before(quietUntil) {
			done()
		}
	}()
}

func (u *upload) send(head []byte) uploadState {
	write := u.write
	if len(u.from.Buffered()) > 0 && u.body.Ahead() > 0 { // so that content is sure to follow
		write = func(p []byte) bool { return u.to.WriteMore(p) == nil }
	}
	if !write(head) {
		return dependencyStopped
	}
	for _, piece := range u.replay.Pieces() {
		if !u.write(piece) {
			return dependencyStopped
		}
		u.moved.Store(int64(time.Since(u.began)))
	}
	for !u.body.Done() {
		if len(u.from.Buffered()) == 0 {
			var unread int64
			if u.replay.Lost() {
				unread = u.body.Ahead()
			}
			u.state.Store(awaitingCaller)
			if u.err = u.from.FillFor(u.to.Conn, unread); u.err != nil {
				return callerFailed
			}
			u.body.Skip(u.from.Unseen())
			u.state.Store(awaitingDependency)
		}
		n := u.record()
		if u.err != nil {
			return callerFailed
		}
		u.moved.Store(int64(time.Since(u.began)))
		if u.to.Forward(u.from, n, time.Time{}) != nil {
			return dependencyStopped
		}
	}
	return uploadOver
}

// record returns how many of the caller's buffered bytes belong to the body, and
// keeps them for replay. It sets err if they break the framing.
func (u *upload) record() (n int) {
	before := u.body.Payload()
	if n, u.err = u.body.Scan(u.from.Buffered(), nil); u.err == nil {
		u.replay.Record(u.from.Buffered()[:n], u.body.Payload()-before)
		u.noteEnd()
	}
	return n
}

func (u *upload) noteEnd() {
	if u.body.Done() {
		u.replay.End(u.body.HasTrailers())
		u.read.Store(true)
	}
}

func (u *upload) write(p []byte) bool { return u.to.Write(p, time.Time{}) == nil }

func (u *upload) running() bool {
	state := u.state.Load()
	return state == awaitingCaller || state == awaitingDependency
}

func (u *upload) turn() executor.Turn {
	if state := u.state.Load(); state == awaitingCaller || state == callerFailed {
		return executor.CallerToSend
	}
	return executor.Peer
}

// lastMoved returns the later of t and when the upload last made progress.
func (u *upload) lastMoved(t time.Time) time.Time {
	if moved := u.began.Add(time.Duration(u.moved.Load())); u.stopped != nil && moved.After(t) {
		return moved
	}
	return t
}

// finish waits for the upload for as long as it keeps moving.
func (u *upload) finish(silence time.Duration) {
	for since := time.Now(); u.stopped != nil; {
		select {
		case <-u.stopped:
			return
		case <-time.After(time.Until(since.Add(silence))):
			since = u.lastMoved(since)
			if time.Since(since) >= silence {
				return
			}
		}
	}
}

// stop ends the goroutine, and returns the state that the upload was left in.
// One that is cut short leaves its connection unfit for writing.
func (u *upload) stop() uploadState {
	if u.stopped == nil {
		return uploadOver
	}
	interrupted := u.running()
	if interrupted {
		u.from.InterruptRead()
		u.to.InterruptWrite()
	}
	<-u.stopped
	u.stopped = nil
	state := u.state.Swap(uploadOver)
	if interrupted {
		u.from.SetReadDeadline(time.Time{})
		return dependencyStopped
	}
	return state
}
