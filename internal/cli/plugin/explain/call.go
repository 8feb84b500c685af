package explain

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/breakwater-dev/breakwater/internal/agent/match"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// kind is what the agent takes a call for.
type kind int

const (
	request kind = iota
	grpc
	// connection is a call whose bytes the agent does not read.
	connection
)

type scheme struct {
	kind kind
	// port is empty where the URL must give one.
	port string
}

var schemes = map[string]scheme{
	"http": {request, "80"}, "ws": {request, "80"},
	"grpc":  {grpc, ""},
	"https": {connection, "443"}, "wss": {connection, "443"},
	"tcp": {connection, ""},
}

// Call is a call that an app might make.
type Call struct {
	Method string
	URL    *url.URL
	fields header.List
	port   uint16
}

// ParseCall reads a call as curl takes it. The method may be empty, and the URL
// may lack "http://". Each header is "Name: value".
func ParseCall(method, address string, headers []string) (Call, error) {
	if !strings.Contains(strings.SplitN(address, "?", 2)[0], "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return Call{}, fmt.Errorf("read the URL: %w", errors.Unwrap(err)) // err quotes any password
	}
	scheme, known := schemes[parsed.Scheme]
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), scheme.port), 10, 16)
	switch {
	case !known:
		return Call{}, fmt.Errorf("the URL's scheme must be http, https, ws, wss, grpc or tcp, not %q: for any other protocol write tcp://HOST:PORT", parsed.Scheme)
	case parsed.Hostname() == "":
		return Call{}, errors.New("the URL has no host")
	case err != nil || port == 0:
		return Call{}, fmt.Errorf("the URL needs a port from 1 to 65535, as in %s://HOST:PORT", parsed.Scheme)
	}
	parsed.User = nil // no rule looks at it, and it must not be printed

	call := Call{Method: cmp.Or(strings.ToUpper(method), http.MethodGet), URL: parsed, port: uint16(port)}
	if scheme.kind == grpc {
		call.Method = http.MethodPost
	}
	if !httpguts.ValidHeaderFieldName(call.Method) { // both are tokens
		return Call{}, fmt.Errorf("%q is not an HTTP method", method)
	}
	for _, line := range headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return Call{}, fmt.Errorf(`a header must be "Name: value", not %q`, line)
		}
		call.fields = call.fields.With(name, strings.TrimSpace(value))
	}
	// Every client sends these, and a route may match on them.
	call.addUnlessGiven("Host", parsed.Host)
	if scheme.kind == grpc {
		call.addUnlessGiven("Content-Type", "application/grpc")
	}
	return call, nil
}

func (c *Call) addUnlessGiven(name, value string) {
	if c.fields.Get(name) == "" {
		c.fields = c.fields.With(name, value)
	}
}

func (c Call) String() string {
	if c.URL.Scheme == "tcp" {
		return c.URL.String()
	}
	return c.Method + " " + c.URL.String()
}

// local reports whether the call could be to a localPort.
func (c Call) local() bool {
	return strings.EqualFold(c.URL.Hostname(), "localhost") || c.URL.Hostname() == "127.0.0.1" || c.URL.Hostname() == "::1"
}

// kindAt returns how a dependency sees the call.
func (c Call) kindAt(dep *agentconfig.Dependency) kind {
	if dep.TCP {
		return connection
	}
	return schemes[c.URL.Scheme].kind
}

// destination is a dependency and its policy.
type destination struct {
	policy *agentconfig.Policy
	spec   *agentconfig.Dependency
}

// destination returns nil if no policy names the call's.
func (c Call) destination(policies []agentconfig.Merged) *destination {
	var all []*destination
	for i := range policies {
		for spec := range policies[i].All() {
			d := &destination{&policies[i].Policy, spec}
			if c.local() && c.port == d.spec.LocalPort {
				return d
			}
			all = append(all, d)
		}
	}
	targets := match.NewTargets(all, func(d *destination) *agentconfig.Dependency { return d.spec })
	return targets.Named(c.URL.Hostname(), c.port)
}
