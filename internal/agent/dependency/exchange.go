// Package dependency runs one dependency's policy on the calls to it, whatever
// their protocol: it picks the route, drives the executor, judges answers, falls
// back, words the agent's own answers and counts it all.
package dependency

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/cache"
	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agent/outbox"
	"github.com/breakwater-dev/breakwater/internal/agent/replay"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const (
	// UploadGrace is how long a request's body may be silent after its answer has ended.
	UploadGrace = 2 * time.Second
	// AnswerTimeout bounds the sending of an Answer.
	AnswerTimeout = time.Minute
)

// ErrConnectionLost is wrapped by the errors of streams that failed with their
// whole connection. gRPC clients call that Unavailable, and reconnect.
var ErrConnectionLost = errors.New("connection lost")

// Kind is what a call is.
type Kind uint8

const (
	// HTTP is a request of any HTTP version.
	HTTP Kind = iota
	// GRPC is an HTTP/2 request with a gRPC content type.
	GRPC
	// Connection is a whole connection, whose bytes the agent does not read.
	Connection
)

// Request is what rules may depend on. A Connection has only its Kind, and Connected.
type Request struct {
	Kind   Kind
	Method string
	// Host is the name that the caller asked for, and Target the path and query.
	Host, Target string
	Fields       header.List
	HasBody      bool
	// Length is that of the body if the caller has announced it, and else zero.
	Length int64
	// Expect says that the caller may wait for a 100 Continue.
	Expect bool
	HTTP2  bool
	// Proxied says that the caller took the agent for an HTTP proxy.
	Proxied bool
	// Private says that the connection, and not the fields, tells who is asking.
	Private bool
	// Connected says that the connection to the dependency is already made.
	Connected bool
	// Deadline, unless zero, is when the caller will stop waiting.
	Deadline time.Time
}

// Response is the dependency's answer, less its body.
type Response struct {
	Status int
	Fields header.List
	// Trailers are set once they are known. Where a gRPC answer is a single
	// block of fields, that is both.
	Trailers header.List
	// Tunnel says that the connection now carries another protocol.
	Tunnel bool
}

// Call is the record of one call that a protocol and a Dependency share. The
// protocol owns its memory, and fills in Request before Serve.
type Call struct {
	Request Request
	// Body is shown the request's body as the protocol takes it from the caller.
	Body replay.Buffer
	// Redial is set before the call is answered if the caller's address may be gone. A caller
	// that has no connection to the server, which would show that, is then told to close its
	// own once that is MinLifetime old. So it resolves the name again.
	Redial bool

	ctx      context.Context
	exchange Exchange
	primary  leg
	// answer is the latest attempt that was answered, or nil.
	answer   *Attempt
	cached   cache.Lookup
	messages Messages
	// A body that was sent is sent again only if it is within replayLimit. bodyWanted
	// says whether that may happen at all.
	replayLimit int64
	bodyWanted  bool
	// lostConnection is set by Attempt.LostOwnConnection.
	lostConnection bool
	// unqueued is why the route's queue did not take the call.
	unqueued outbox.Skip
	// The caller has had a 100 Continue, or some other interim response.
	continued bool
	informed  atomic.Bool
}

// Exchange is a protocol's side of a call. It moves bytes and decides nothing.
// Serve ends with exactly one of Reply.Deliver, Answer and Abort.
type Exchange interface {
	// Send makes an attempt, and waits for the answer to begin or for ctx to end. It then
	// sets the attempt's Response and returns the reply, or else returns a result with an Err.
	// A reply that comes with an Err is only closed, once the attempt has been judged.
	Send(ctx context.Context, attempt *Attempt) (Reply, outcome.Result)
	// Answer gives the agent's own answer.
	Answer(*Answer)
	// Abort ends the call as a broken connection would.
	Abort()
}

// Reply is the dependency's answer to one attempt, of which the head has come.
type Reply interface {
	// SetAside stops sending the request, since something else is tried next. The reply
	// may yet be delivered.
	SetAside()
	// Deliver passes the answer on with marks added to its fields. It shows the payload to
	// Call.Record, and calls Call.End before the caller can see the end, so that the caller's
	// next call finds this one counted.
	Deliver(marks header.List)
	// Close frees the reply, delivered or not.
	Close()
}

// Destination is where a caller sent a call.
type Destination struct {
	// Dependency is never nil: traffic that no policy names has one with no rules.
	*Dependency
	Endpoint upstream.Endpoint
	// Captured says that the call was diverted on its way to Endpoint.
	Captured bool
}

// Environment is what all of an agent's dependencies share.
type Environment struct {
	// Lifetime ends background work.
	Lifetime context.Context
	// Draining ends when the agent begins to shut down. It then waits for the
	// Deliveries of stored writes that are under way.
	Draining   context.Context
	Deliveries atomic.Int64
	Dialer     *upstream.Dialer
	Metrics    *metrics.Registry
	Log        *slog.Logger
	// Changed is called when a dependency's State may have changed. It must not block.
	Changed func()
	// Refuse makes the kernel refuse the app's connections to an address until
	// allow is called. It is needed only for calls that were captured.
	Refuse func(netip.AddrPort) (allow func())
	// RefuseLocalPort does the same for a localPort.
	RefuseLocalPort func(port uint16) (allow func())
}
