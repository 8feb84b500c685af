// Package conversation follows whose turn it is on a relayed connection, so that a
// query timeout runs only while the server owes an answer, and shutdown waits only for
// connections that are in use. It reads message boundaries and types, and changes no byte.
//
// Where a parser is in doubt it reports that nothing is owed: a missed timeout does
// less harm than a healthy connection that is reset.
package conversation

import (
	"math"
	"sync"
	"time"
)

// Side is one end of a connection.
type Side uint8

// The two sides.
const (
	Client Side = iota
	Server
)

// state is what a connection is doing.
type state uint8

const (
	// resting means that nothing is under way.
	resting state = iota
	// unfinished means that the client has more to do: a transaction or an upload is open.
	unfinished
	// waiting means that the server owes an answer.
	waiting
	// probablyResting and probablyWaiting are judged by who spoke last.
	probablyResting
	probablyWaiting
)

func (s state) owed() bool { return s == waiting || s == probablyWaiting }

// idleAfter is how long a connection in each state must be quiet to count as idle.
// One that is waiting never does.
var idleAfter = [...]time.Duration{
	resting:         time.Second,
	probablyResting: 3 * time.Second,
	unfinished:      10 * time.Second,
	probablyWaiting: time.Minute,
}

// protocol follows the messages of one connection.
type protocol interface {
	// read takes a side's next bytes. It reports false if the protocol cannot be
	// followed any further.
	read(from Side, p []byte) bool
	// splitter returns nil for a side whose bytes read does not look at.
	splitter(from Side) *splitter
	state() state
}

// Tracker follows one connection. It must be shown bytes before they are passed on, so
// that it sees a query before its answer. It is safe for concurrent use.
type Tracker struct {
	mu sync.Mutex
	// protocol is nil where it is not known. Then whatever the client sends is a query,
	// and whatever the server sends is the answer.
	protocol protocol
	opening  opening
	tunnel   bool
	hidden   bool
	last     Side // that sent something
	// active is when bytes last moved, heartbeats aside. waitBegan is when the server
	// last spoke or began to owe an answer.
	active, waitBegan time.Time
}

// New returns a tracker that recognises the protocol by its first bytes.
func New(now time.Time) *Tracker { return &Tracker{last: Server, active: now} }

// NewTunnel returns a tracker for what follows an HTTP upgrade.
func NewTunnel(now time.Time) *Tracker {
	return &Tracker{protocol: &webSocket{}, opening: opening{over: true}, tunnel: true, last: Server, active: now}
}

// Read takes the next bytes that a side has sent.
func (t *Tracker) Read(from Side, p []byte, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owed := t.state().owed()
	if !t.opening.over {
		t.protocol, p = t.opening.recognise(from, p)
	}
	switch {
	case t.protocol == nil:
		// Many protocols start TLS after a plain exchange.
		t.hidden = t.hidden || from == Client && beginsTLS(p)
	case !t.protocol.read(from, p):
		t.protocol = nil
		t.hidden = !t.tunnel
	}
	t.moved(from, owed, now)
}

// Skippable returns how many of a side's next bytes may be given to Skip in place of Read.
func (t *Tracker) Skippable(from Side) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.protocol == nil || t.protocol.splitter(from) == nil {
		return math.MaxInt64
	}
	return t.protocol.splitter(from).skippable()
}

// Skip is Read for n bytes that stay in the kernel.
func (t *Tracker) Skip(from Side, n int, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owed := t.state().owed()
	t.opening.over = true
	if t.protocol != nil {
		if s := t.protocol.splitter(from); s != nil {
			s.skip(n)
		}
		t.protocol.read(from, nil) // only to say that this side has spoken
	}
	t.moved(from, owed, now)
}

func (t *Tracker) moved(from Side, wasOwed bool, now time.Time) {
	t.last = from
	if ws, ok := t.protocol.(*webSocket); !ok || ws.carriedData {
		t.active = now
	}
	// A further query does not excuse the server's silence. But in an unknown protocol
	// the bytes may be more of the same query.
	if from == Server || !wasOwed || t.protocol == nil {
		t.waitBegan = now
	}
}

func (t *Tracker) state() state {
	if t.protocol != nil {
		return t.protocol.state()
	}
	return byLastSpeaker(t.last == Client)
}

func byLastSpeaker(client bool) state {
	if client {
		return probablyWaiting
	}
	return probablyResting
}

// Waiting reports whether the server owes an answer, and since when it has been silent.
// It reports false once the connection is Hidden.
func (t *Tracker) Waiting() (since time.Time, owed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.waitBegan, !t.hidden && t.state().owed()
}

// Hidden reports whether queries cannot be told from messages that have no answer, as
// under TLS or compression.
func (t *Tracker) Hidden() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hidden
}

// Idle reports whether closing the connection would interrupt nothing, as far as can be told.
func (t *Tracker) Idle(now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.state()
	return s != waiting && now.Sub(t.active) >= idleAfter[s]
}

// CancelRequest returns what to send on a new connection to the same server to stop the
// running query. It is nil if there is no such message.
func (t *Tracker) CancelRequest() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p, ok := t.protocol.(*postgres); ok {
		return p.cancelRequest()
	}
	return nil
}
