// Package upstream makes the agent's connections to dependencies.
package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
)

const (
	// MaxIdle is how long a pooled connection waits for its next call.
	MaxIdle = 20 * time.Second
	// maxAge bounds how long a pooled one is given new calls, so that traffic to a
	// ClusterIP or a name finds new pods and leaves bad ones.
	maxAge = 30 * time.Second
	// addressPatience is how long one of several addresses may take when the
	// dial has no deadline.
	addressPatience = 2 * time.Second
)

// RetireAt returns when a connection made now should get no more calls. The
// times are spread, so that a pool is not renewed all at once.
func RetireAt() time.Time { return time.Now().Add(maxAge - rand.N(maxAge/4)) }

// Endpoint is where a call is sent. A connection serves only calls to an equal one.
type Endpoint struct {
	// Host is a name or an address.
	Host string
	Port uint16
	// Otherwise, unless empty, is a name whose addresses are tried if Host cannot be reached.
	Otherwise string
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
	// MaxSilence is how long a host may acknowledge nothing before its connections
	// fail. Zero means 50 s.
	MaxSilence time.Duration
	// Dialled, unless nil, is told of each dial, and whether its Endpoint is Relayed.
	// local is zero if the dial failed.
	Dialled func(local, remote netip.AddrPort, relayed bool)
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
	conn := sock.New(tcp)
	conn.DetectVanishedPeer(d.MaxSilence)
	if to.TLS == nil {
		return conn, nil
	}
	secure, err := to.TLS.handshake(ctx, tcp, protocol)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("TLS with %s: %w", to, err)
	}
	conn.UseTLS(secure)
	return conn, nil
}

// dialTCP tries the host's addresses in turn. If none works, the name may have moved since
// it was cached, so it tries whatever else the name gives now.
func (d *Dialer) dialTCP(ctx context.Context, to Endpoint) (*net.TCPConn, error) {
	known, err := d.Resolver.Lookup(ctx, to.Host)
	if err != nil {
		return nil, err
	}
	conn, err := d.dialAny(ctx, to, known, to.Otherwise != "" && len(d.others(ctx, to.Otherwise, known)) > 0)
	if err == nil {
		return conn, nil
	}
	name := cmp.Or(to.Otherwise, to.Host)
	d.Resolver.Doubt(name)
	if others := d.others(ctx, name, known); len(others) > 0 && ctx.Err() == nil {
		return d.dialAny(ctx, to, others, false)
	}
	return nil, err
}

// others returns the name's addresses that are not among known.
func (d *Dialer) others(ctx context.Context, name string, known []netip.Addr) []netip.Addr {
	addrs, _ := d.Resolver.Lookup(ctx, name) // on an error there are none
	return slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return slices.Contains(known, addr) })
}

// dialAny gives each of addrs a share of the time, and leaves one over if more may follow. It
// starts at a random one, so that load and retries spread over them.
func (d *Dialer) dialAny(ctx context.Context, to Endpoint, addrs []netip.Addr, more bool) (*net.TCPConn, error) {
	err := fmt.Errorf("%s has no address", to.Host)
	first := rand.IntN(max(len(addrs), 1))
	for i := range addrs {
		addr := netip.AddrPortFrom(addrs[(first+i)%len(addrs)].Unmap(), to.Port)
		if d.Own != nil && !to.Relayed && d.Own(addr) {
			return nil, fmt.Errorf("%s: %w", addr, errLoop)
		}
		var dialer net.Dialer
		if more || i < len(addrs)-1 {
			dialer.Timeout = addressPatience
			if deadline, ok := ctx.Deadline(); ok {
				dialer.Timeout = time.Until(deadline) / 2
			}
		}
		// Not DialTCP, which binds a port first. That is slower, and makes all
		// destinations share one range of ports.
		var conn net.Conn
		conn, err = dialer.DialContext(ctx, "tcp", addr.String())
		d.tellDialled(conn, addr, to.Relayed)
		if err == nil {
			return conn.(*net.TCPConn), nil
		}
	}
	return nil, err
}

func (d *Dialer) tellDialled(conn net.Conn, remote netip.AddrPort, relayed bool) {
	switch {
	case d.Dialled == nil:
	case conn == nil:
		d.Dialled(netip.AddrPort{}, remote, relayed)
	default:
		local, _ := conn.LocalAddr().(*net.TCPAddr) // nil gives the zero AddrPort
		d.Dialled(local.AddrPort(), remote, relayed)
	}
}

var errLoop = errors.New("the agent itself listens there, so the call would loop")
