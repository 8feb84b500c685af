// Package upstream makes the agent's connections to dependencies.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const (
	// MaxIdle is how long a pooled connection waits for its next call.
	MaxIdle = 20 * time.Second
	// maxAge bounds how long one is given new calls, so that traffic to a
	// ClusterIP or a name finds new pods and leaves bad ones.
	maxAge = 30 * time.Second
	// addressPatience is how long one of several addresses may take when the
	// dial has no deadline.
	addressPatience = 2 * time.Second
)

// RetireAt returns when a connection made now should get no more calls. The
// times are spread, so that a pool is not renewed all at once.
func RetireAt() time.Time { return time.Now().Add(maxAge - rand.N(maxAge/4)) }

// Endpoint is where a call is sent. Calls to equal endpoints share connections.
type Endpoint struct {
	// Host is a name or an address.
	Host string
	Port uint16
	// TLS, unless nil, is originated.
	TLS *Originator
	// Authority, unless empty, replaces the caller's Host header.
	Authority string
	// Relayed says that the caller chose the endpoint and no policy did. It may be
	// a port of the agent's own, since that cannot lead back here.
	Relayed bool
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Dialer connects to endpoints.
type Dialer struct {
	Resolver *resolve.Resolver
	// Own, unless nil, reports whether the agent itself listens on an address.
	Own func(netip.AddrPort) bool
}

// Attempt dials for a call, within its connect deadline. It returns a
// connection, or the failed result.
//
// The first dial goes on if the caller leaves. Its own connect has succeeded, so
// what it wrote before it closed would have arrived without the agent.
func (d *Dialer) Attempt(caller *sock.Watch, call *executor.Call, to Endpoint, protocol string) (*sock.Conn, outcome.Result) {
	ctx := context.Background()
	if race := call.Race(); race != nil {
		ctx = race
	} else if call.Attempts() > 1 {
		ctx = caller.Start()
	}
	deadline := call.Deadline(executor.Connecting, time.Now())
	conn, err := d.Dial(ctx, deadline.At, to, protocol)
	if err == nil {
		return conn, outcome.Result{}
	}
	return nil, Failed(ctx, deadline, err)
}

// Failed is the result of a wait for a connection that ended with err.
func Failed(ctx context.Context, deadline executor.Deadline, err error) outcome.Result {
	result := outcome.DialFailed(err)
	switch {
	case ctx.Err() != nil:
		result = outcome.Abandoned(ctx.Err())
	case deadline.Passed(time.Now()):
		result = deadline.Expired()
		result.Unreachable = true
	}
	result.Unsent = true
	return result
}

// Dial connects by the deadline, unless that is zero. Under TLS it asks for the
// ALPN protocol given, if any.
func (d *Dialer) Dial(ctx context.Context, deadline time.Time, to Endpoint, protocol string) (*sock.Conn, error) {
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	tcp, err := d.dialTCP(ctx, to)
	if err != nil {
		return nil, err
	}
	if to.TLS == nil {
		return sock.New(tcp), nil
	}
	secure, err := to.TLS.handshake(ctx, tcp, protocol)
	if err != nil {
		_ = tcp.Close()
		return nil, fmt.Errorf("TLS with %s: %w", to, err)
	}
	return sock.NewTLS(tcp, secure), nil
}

// dialTCP tries the host's addresses in turn, giving each a share of the time.
// It starts at a random one, so that load and retries spread over them.
func (d *Dialer) dialTCP(ctx context.Context, to Endpoint) (*net.TCPConn, error) {
	addrs, err := d.Resolver.Lookup(ctx, to.Host)
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%s has no address", to.Host)
	first := rand.IntN(max(len(addrs), 1))
	for i := range addrs {
		addr := netip.AddrPortFrom(addrs[(first+i)%len(addrs)].Unmap(), to.Port)
		if d.Own != nil && !to.Relayed && d.Own(addr) {
			return nil, fmt.Errorf("%s: %w", addr, errLoop)
		}
		var dialer net.Dialer
		if left := len(addrs) - i; left > 1 {
			dialer.Timeout = addressPatience
			if deadline, ok := ctx.Deadline(); ok {
				dialer.Timeout = time.Until(deadline) / 2
			}
		}
		// Not DialTCP, which binds a port first. That is slower, and makes all
		// destinations share one range of ports.
		var conn net.Conn
		if conn, err = dialer.DialContext(ctx, "tcp", addr.String()); err == nil {
			return conn.(*net.TCPConn), nil
		}
	}
	return nil, err
}

var errLoop = errors.New("the agent itself listens there, so the call would loop")
