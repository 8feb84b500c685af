// Package agent is the data plane: it runs a document's policies on the calls
// that reach it by capture, by its proxy port or by a localPort.
//
// This package holds the parts together. A connection goes from a listener to
// ingress, which picks http1, h2 or tcp. Those ask routing for the dependency,
// and hand each call to it as a dependency.Exchange.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/admin"
	"github.com/breakwater-dev/breakwater/internal/agent/audit"
	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/destination"
	"github.com/breakwater-dev/breakwater/internal/agent/ingress"
	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// drainTimeout leaves 5 s of a pod's usual grace period.
const drainTimeout = 25 * time.Second

// Options say where an Agent listens.
type Options struct {
	// AdminListen is a "host:port". ProxyListen, unless empty, is one on loopback.
	AdminListen, ProxyListen string
	// Capture leases the policies' targets.
	Capture bool
	// Audit reads the socket table, which means something only in a pod's own network.
	Audit bool
	// Installer loads the rules that Capture needs.
	Installer capture.Installer
	// ReservedPorts belong to the app, and are not taken as localPorts.
	ReservedPorts []uint16
	// StateDir, unless empty, keeps localPorts forwarding across restarts.
	StateDir string
	// Lookup, unless nil, replaces the system's resolver.
	Lookup resolve.LookupFunc
	// MaxSilence is as in upstream.Dialer.
	MaxSilence time.Duration
}

// Agent enforces policies. Give it a document with Apply, and then Run it.
type Agent struct {
	log     *slog.Logger
	env     *dependency.Environment
	router  *routing.Router
	ingress *ingress.Handler
	changed chan struct{}

	admin      net.Listener
	proxy      *net.TCPListener     // may be nil
	capturer   *destination.Tracker // may be nil
	captureErr error                // why it is, if capture was asked for
	locals     *localPorts
	auditor    *audit.Auditor // may be nil

	// drain tells connections to end; end stops all that is left.
	drain, end  context.CancelFunc
	draining    context.Context
	connections atomic.Int64

	mu       sync.Mutex // guards the rest
	policies []runningPolicy
	refused  error
}

// New opens the agent's ports. The caller must go on to Run or Close.
func New(options Options, log *slog.Logger) (*Agent, error) {
	a := &Agent{log: log, changed: make(chan struct{}, 1)}
	resolver := resolve.New(options.Lookup)
	a.env = &dependency.Environment{
		Dialer:  &upstream.Dialer{Resolver: resolver, Own: a.listensOn, MaxSilence: options.MaxSilence},
		Metrics: metrics.NewRegistry(a.gauges),
		Log:     log,
		Changed: a.notify,
	}
	a.env.Lifetime, a.end = context.WithCancel(context.Background())
	a.draining, a.drain = context.WithCancel(a.env.Lifetime)
	a.env.Draining = a.draining
	a.router = routing.NewRouter(dependency.Unnamed(a.env))
	a.ingress = ingress.NewHandler(a.draining, a.env.Dialer)
	a.locals = newLocalPorts(options, log, a.notify, func(listener *net.TCPListener, port uint16) {
		a.accept(listener, a.router.LocalPort(port))
	})
	a.env.RefuseLocalPort = a.locals.refuse

	var err error
	if a.admin, err = net.Listen("tcp", options.AdminListen); err != nil {
		return nil, fmt.Errorf("open the admin port: %w", err)
	}
	if options.ProxyListen != "" {
		if a.proxy, err = listenOnLoopback(options.ProxyListen); err != nil {
			a.Close()
			return nil, fmt.Errorf("open the proxy port: %w", err)
		}
	}
	if options.Capture {
		// Without capture the app's calls go direct, and the rest still works.
		capturer, err := capture.Listen(options.Installer, log, a.notify)
		if err != nil {
			a.captureErr = err
			log.Error("cannot capture", "error", err)
		} else {
			a.capturer = destination.NewTracker(capturer, resolver, log, a.notify)
			a.env.Refuse = a.capturer.Refuse
		}
	}
	if options.Audit {
		a.startAudit(resolver)
	}
	return a, nil
}

// ProxyAddr returns where the proxy port listens, or "".
func (a *Agent) ProxyAddr() string {
	if a.proxy == nil {
		return ""
	}
	return a.proxy.Addr().String()
}

// Run serves until ctx ends. It then releases its leases, stops accepting, closes
// idle connections, gives the calls under way 25 s to finish, and closes the agent.
func (a *Agent) Run(ctx context.Context) {
	defer a.Close()
	server := admin.NewServer(a, a.env.Metrics)
	defer server.Close()
	go func() { _ = server.Serve(a.admin) }() // returns when it is closed
	if a.proxy != nil {
		go a.accept(a.proxy, a.router.Proxy())
	}
	a.log.Info("serving", "admin", a.admin.Addr().String(), "proxy", a.ProxyAddr(), "capture", a.capturer != nil)

	if a.capturer != nil {
		a.capturer.Serve(ctx, func(conn *net.TCPConn, to netip.AddrPort) {
			defer a.auditDiverted(conn, to)()
			a.serve(conn, a.router.Captured(to, a.capturer.Resolved(to)))
		})
	}
	<-ctx.Done()

	a.log.Info("shutting down", "connections", a.connections.Load())
	a.stopAccepting()
	a.drain()
	for began := time.Now(); time.Since(began) < drainTimeout; {
		// The pause comes first, for connections that were only just accepted.
		time.Sleep(10 * time.Millisecond)
		if a.connections.Load() == 0 && a.env.Deliveries.Load() == 0 {
			return
		}
	}
	a.log.Warn("calls did not finish in time", "connections", a.connections.Load())
}

// Close closes the ports and the pooled connections, and stops background work.
func (a *Agent) Close() {
	a.stopAccepting()
	_ = a.admin.Close()
	a.ingress.Close()
	a.end()
}

func (a *Agent) stopAccepting() {
	if a.proxy != nil {
		_ = a.proxy.Close()
	}
	a.locals.close()
}

func (a *Agent) accept(listener *net.TCPListener, entry *routing.Entry) {
	sock.Accept(listener, func(conn *net.TCPConn) { a.serve(conn, entry) },
		func(err error) { a.log.Warn("cannot accept a connection", "error", err) })
}

func (a *Agent) serve(conn *net.TCPConn, entry *routing.Entry) {
	a.connections.Add(1)
	defer a.connections.Add(-1)
	a.ingress.Serve(sock.New(conn), entry)
}

// listensOn reports whether a connection to addr would come back to the agent.
func (a *Agent) listensOn(addr netip.AddrPort) bool {
	if addr.Addr().IsUnspecified() {
		addr = netip.AddrPortFrom(loopback, addr.Port())
	}
	return addr.String() == a.ProxyAddr() || addr.Addr() == loopback && a.locals.holds(addr.Port())
}

// Ready implements admin.Agent.
func (a *Agent) Ready() error {
	switch {
	case a.draining.Err() != nil:
		return errors.New("shutting down")
	case a.captureState().Status == agentconfig.CaptureStarting:
		return errors.New("capture is starting")
	}
	return nil
}

func listenOnLoopback(address string) (*net.TCPListener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address: anyone who could reach it could use the agent as a proxy", address)
	}
	return sock.Listen(addr.String())
}
