package routing

import (
	"cmp"
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// Router routes by the table that it was given last. It is safe for concurrent use.
type Router struct {
	table   atomic.Pointer[Table]
	unnamed *dependency.Dependency
}

// NewRouter returns a router that sends everything to unnamed until it has a table.
func NewRouter(unnamed *dependency.Dependency) *Router {
	r := &Router{unnamed: unnamed}
	r.Use(NewTable(nil, nil))
	return r
}

// Use replaces the table, also for the next request on connections that are open.
func (r *Router) Use(table *Table) { r.table.Store(table) }

type entryKind uint8

const (
	viaProxy entryKind = iota
	viaLocalPort
	viaTunnel
	viaCapture
)

// Entry is the way by which a connection reached the agent, which says what is
// known of its destination before it has sent anything.
type Entry struct {
	router *Router
	kind   entryKind
	// dialled is what the app asked for. On a localPort it has only the port.
	dialled upstream.Endpoint
	address netip.AddrPort
	// resolved are the targets whose names gave address.
	resolved []*agentconfig.Target
}

// Proxy is the entry of callers that name the destination of each request.
func (r *Router) Proxy() *Entry { return &Entry{router: r, kind: viaProxy} }

// LocalPort is the entry of connections to a localPort.
func (r *Router) LocalPort(port uint16) *Entry {
	return &Entry{router: r, kind: viaLocalPort, dialled: upstream.Endpoint{Port: port}}
}

// Captured is the entry of a connection that was on its way to address.
func (r *Router) Captured(address netip.AddrPort, resolved []*agentconfig.Target) *Entry {
	return &Entry{
		router: r, kind: viaCapture, address: address, resolved: resolved,
		dialled: upstream.Endpoint{Host: address.Addr().String(), Port: address.Port()},
	}
}

// Tunnel is the entry of what a caller sends after CONNECT to authority.
func (e *Entry) Tunnel(authority string) (*Entry, error) {
	host, port, err := splitAuthority(authority, 0)
	return &Entry{router: e.router, kind: viaTunnel, dialled: upstream.Endpoint{Host: host, Port: port}}, err
}

// Proxied reports whether each request names its own destination.
func (e *Entry) Proxied() bool { return e.kind == viaProxy }

// Shared reports whether the address may serve several names, so that a Host
// or SNI changes what Route returns.
func (e *Entry) Shared() bool {
	if e.kind != viaCapture {
		return false
	}
	_, shared := e.owner(e.router.table.Load())
	return shared
}

// owner returns the dependency of a captured address, or nil. If the address is shared, that
// is only the one for calls that name no other. What a policy names exactly comes first, then a
// wildcard, then a range, and last what was discovered.
func (e *Entry) owner(table *Table) (owner *slot, shared bool) {
	exact := table.targets.At(e.address)
	if exact.named() {
		return exact, false
	}
	var namedSharer, discovered, discoveredSharer *slot
	for i := range e.resolved {
		s := table.targets.Named(e.resolved[i].Host, e.dialled.Port)
		switch own := e.resolved[i].Resolve == agentconfig.ResolveOwn; {
		case own && s.named():
			return s, false
		case own:
			discovered = cmp.Or(discovered, s)
		case s.named():
			namedSharer = cmp.Or(namedSharer, s)
		default:
			discoveredSharer = cmp.Or(discoveredSharer, s)
		}
	}
	if namedSharer != nil {
		return namedSharer, true
	}
	around := table.targets.Around(e.address)
	if own := cmp.Or(exact, discovered); own != nil {
		return cmp.Or(around, own), false
	}
	return cmp.Or(around, discoveredSharer), table.wildcardPorts[e.dialled.Port] || around == nil && discoveredSharer != nil
}

// Route returns where a call goes. authority is its Host or SNI, or "" if it has
// neither. Only a proxied call can fail to have a destination.
func (e *Entry) Route(authority string) (dependency.Destination, error) {
	table := e.router.table.Load()
	to := dependency.Destination{Endpoint: e.dialled}
	switch e.kind {
	case viaProxy:
		host, port, err := splitAuthority(authority, 80)
		if err != nil {
			return e.Unnamed(to), err
		}
		to.Dependency, to.Endpoint = table.targets.Named(host, port).dependency(), upstream.Endpoint{Host: host, Port: port}
	case viaLocalPort:
		local := table.locals[e.dialled.Port]
		to.Dependency, to.Endpoint = local.Dependency, local.Endpoint
	case viaTunnel:
		to.Dependency = table.targets.Named(e.dialled.Host, e.dialled.Port).dependency()
	case viaCapture:
		to.Captured, to.Dependency = true, e.captured(table, authority).dependency()
	}
	if to.Dependency == nil {
		to.Dependency, to.Endpoint.Relayed = e.router.unnamed, e.kind == viaProxy || e.kind == viaTunnel
	}
	return to, nil
}

// RouteRequest is Route for a request, to which the rules of a TCP dependency do not apply.
func (e *Entry) RouteRequest(authority string) (dependency.Destination, error) {
	to, err := e.Route(authority)
	if e.NeedsTLS() {
		return to, errPlainHTTP
	}
	if to.Spec().TCP {
		to = e.Unnamed(to)
	}
	return to, err
}

const httpsPort = 443

var errPlainHTTP = errors.New("this localPort leads to port 443, and the request would go there in plain text: " +
	"add tls: {} to the dependency, or call it with https")

// NeedsTLS reports whether the entry is a localPort to port 443 on which the agent adds no
// TLS. Plain HTTP is refused there, since it is a mistake that would expose credentials.
func (e *Entry) NeedsTLS() bool {
	if e.kind != viaLocalPort {
		return false
	}
	to := e.router.table.Load().locals[e.dialled.Port].Endpoint
	return to.Port == httpsPort && to.TLS == nil
}

// captured picks among the names of a shared address. The port is the one that
// was dialled, whatever authority says.
func (e *Entry) captured(table *Table, authority string) *slot {
	owner, shared := e.owner(table)
	if !shared {
		return owner
	}
	host, _, err := splitAuthority(authority, e.dialled.Port)
	if err != nil || host == e.dialled.Host {
		return owner
	}
	byName, around := table.targets.Named(host, e.dialled.Port), table.targets.Around(e.address)
	if byName.named() {
		return byName
	}
	return cmp.Or(around, byName, table.targets.At(e.address))
}

// Unnamed returns to as it would be if no policy named it.
func (e *Entry) Unnamed(to dependency.Destination) dependency.Destination {
	to.Dependency = e.router.unnamed
	return to
}

var errAuthority = errors.New("the request names no valid host and port")

// splitAuthority reads "host", "host:port" and "[address]:port".
func splitAuthority(authority string, usualPort uint16) (host string, port uint16, err error) {
	host, port = authority, usualPort
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		host = authority[:colon]
		if digits := authority[colon+1:]; digits != "" {
			n, err := strconv.ParseUint(digits, 10, 16)
			if err != nil {
				return "", 0, errAuthority
			}
			port = uint16(n)
		}
	}
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		host = host[1 : len(host)-1]
	} else if strings.Contains(host, ":") {
		return "", 0, errAuthority
	}
	if host == "" || strings.ContainsAny(host, "[]") || len(host) > 254 || port == 0 {
		return "", 0, errAuthority
	}
	return host, port, nil
}
