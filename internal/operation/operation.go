// Package operation sorts a dependency's calls into operations, which fail and
// recover apart: a route, a gRPC method, or an HTTP method and path with its
// variable segments blanked. It also keeps what has been learnt of each.
package operation

import (
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

const (
	// unaryAfter calls in which a gRPC method was unary, and none in which it was
	// not, show that it is.
	unaryAfter = 20
	// slowestUnary keeps the built-in timeouts from a method that comes near them.
	slowestUnary = rule.DefaultResponseTimeout / 2
)

// Operation is one kind of call. It is safe for concurrent use.
type Operation struct {
	// Retries says whether retrying the operation's calls is of any use just now.
	Retries RetryGate

	// label is the name of a route or a gRPC method. An HTTP operation has none, but
	// a place in a table's tree of paths.
	label string
	table *Table
	node  *node

	unaryCalls atomic.Int32
	notUnary   atomic.Bool
}

// Named returns an operation that a policy or a program declares. The name may be
// empty where a dependency has only one.
func Named(name string) *Operation { return &Operation{label: name} }

// Name returns what status and logs call the operation. It holds no user's data,
// and two operations may share it.
func (o *Operation) Name() string {
	if o.node == nil {
		return o.label
	}
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	return o.node.name()
}

// Label returns the name of a route or a gRPC method, and "" for any other
// operation, whose name must not become a metric's label.
func (o *Operation) Label() string { return o.label }

// SawUnary notes a gRPC call that sent one message, and got one and an OK after took.
func (o *Operation) SawUnary(took time.Duration) {
	switch {
	case took > slowestUnary:
		o.notUnary.Store(true)
	case o.unaryCalls.Load() < unaryAfter:
		o.unaryCalls.Add(1)
	}
}

// SawStream notes a gRPC call that only a streaming method could have made.
func (o *Operation) SawStream() { o.notUnary.Store(true) }

// MayBeStream reports whether the gRPC method has streamed, or has yet to end a call well.
func (o *Operation) MayBeStream() bool { return o.notUnary.Load() || o.unaryCalls.Load() == 0 }

// Unary reports whether the gRPC method has been unary, and prompt, for long enough
// to be given timeouts that would cut a stream.
func (o *Operation) Unary() bool { return !o.notUnary.Load() && o.unaryCalls.Load() >= unaryAfter }
