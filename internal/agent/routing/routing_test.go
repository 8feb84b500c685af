package routing

import (
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

var targets = map[string]agentconfig.Target{
	"pay": {
		Host: "pay.ns.svc.cluster.local", Port: 80, Aliases: []string{"pay", "pay.ns", "pay.ns.svc"},
		Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")},
	},
	"db":   {Host: "db.ns.svc.cluster.local", Port: 80, Aliases: []string{"db", "*.db"}, Resolve: agentconfig.ResolveOwn},
	"api":  {Host: "api.example.com", Port: 80, Resolve: agentconfig.ResolveShared},
	"any":  {Host: "*.example.com", Port: 80},
	"deep": {Host: "*.eu.example.com", Port: 80},

	"wide":   {Host: "198.51.100.0/24", Range: netip.MustParsePrefix("198.51.100.0/24"), Port: 80, MorePorts: []uint16{81}},
	"narrow": {Host: "198.51.100.0/28", Range: netip.MustParsePrefix("198.51.100.0/28"), Port: 81},
	"one":    {Host: "198.51.100.2", Port: 81, Addresses: []netip.Addr{netip.MustParseAddr("198.51.100.2")}},
}

func newRouter(t *testing.T) *Router {
	t.Helper()
	env := &dependency.Environment{Lifetime: t.Context(), Log: slog.New(slog.DiscardHandler), Changed: func() {}, Metrics: metrics.NewRegistry(nil)}
	var all []*dependency.Dependency
	for name, target := range targets {
		all = append(all, dependency.New(env, "policy", agentconfig.Dependency{Name: name, Target: target}, false))
	}
	router := NewRouter(dependency.Unnamed(env))
	router.Use(NewTable(all, nil))
	return router
}

// istio#18904
func TestEverySpellingOfANameReachesOneDependency(t *testing.T) {
	entry := newRouter(t).Proxy()
	for want, authorities := range map[string][]string{
		"pay":  {"pay", "PAY:80", "pay:", "pay.ns", "pay.ns.svc.cluster.local.", "192.0.2.1", "[2001:DB8:0::1]:80", "[::ffff:192.0.2.1]"},
		"db":   {"db", "db-0.db"},
		"api":  {"api.example.com"},
		"any":  {"www.example.com", "a.b.example.com."},
		"wide": {"198.51.100.2", "[::ffff:198.51.100.200]:81"},
		"one":  {"198.51.100.2:81"},
		"deep": {"a.eu.example.com"},
		"":     {"pay.other", "pay:81", "a.pay", "example.com", "badexample.com", "192.0.2.2"},
	} {
		for _, authority := range authorities {
			if to, err := entry.Route(authority); err != nil || to.Spec().Name != want {
				t.Errorf("%s went to %q (%v), want %q", authority, to.Spec().Name, err, want)
			}
		}
	}
	for _, authority := range []string{"", ":80", "pay:0", "pay:65536", "pay:http", "::1", "[::1", "[]"} {
		if _, err := entry.Route(authority); err == nil {
			t.Errorf("%q was routed", authority)
		}
	}
}

func TestTheNameDecidesOnlyWhereAnAddressIsShared(t *testing.T) {
	router := newRouter(t)
	for _, test := range []struct{ address, resolvedBy, authority, want string }{
		{"192.0.2.1:80", "", "www.example.com", "pay"},
		{"192.0.2.9:80", "db", "www.example.com", "db"},
		{"192.0.2.9:80", "api", "API.example.com:8080", "api"},
		{"192.0.2.9:80", "api", "", "api"},
		{"192.0.2.9:80", "api", "192.0.2.9", "api"},
		{"192.0.2.9:80", "api", "www.example.com", "any"},
		{"192.0.2.9:80", "api", "example.org", ""},
		{"192.0.2.9:80", "", "", ""},
	} {
		var resolved []*agentconfig.Target
		if test.resolvedBy != "" {
			resolved = append(resolved, new(targets[test.resolvedBy]))
		}
		to, _ := router.Captured(netip.MustParseAddrPort(test.address), resolved).Route(test.authority)
		if to.Spec().Name != test.want || to.Endpoint.String() != test.address {
			t.Errorf("%+v: went to %q at %s", test, to.Spec().Name, to.Endpoint)
		}
	}
}

func TestAMoreSpecificTargetWinsOverARange(t *testing.T) {
	router := newRouter(t)
	for _, test := range []struct {
		address, resolvedBy, authority, want string
		shared                               bool
	}{
		{"198.51.100.200:81", "", "pay", "wide", false},
		{"198.51.100.1:81", "", "", "narrow", false},
		{"198.51.100.1:80", "", "", "wide", true},
		{"198.51.100.1:80", "", "example.org", "wide", true},
		{"198.51.100.1:80", "", "www.example.com", "any", true},
		{"198.51.100.1:80", "api", "", "api", true},
		{"198.51.100.1:80", "db", "", "db", false},
		{"198.51.100.2:81", "", "", "one", false},
		{"198.51.101.1:81", "", "", "", false},
		{"198.51.100.1:82", "", "", "", false},
	} {
		var resolved []*agentconfig.Target
		if test.resolvedBy != "" {
			resolved = append(resolved, new(targets[test.resolvedBy]))
		}
		entry := router.Captured(netip.MustParseAddrPort(test.address), resolved)
		if to, _ := entry.Route(test.authority); to.Spec().Name != test.want || to.Endpoint.String() != test.address || entry.Shared() != test.shared {
			t.Errorf("%+v: went to %q at %s", test, to.Spec().Name, to.Endpoint)
		}
	}
}

func FuzzAnAuthorityIsSplitAsNetDoes(f *testing.F) {
	for _, seed := range []string{"pay", "pay:80", "[::1]:8080", "[::1]", "a:b:c", "[[::1]]:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, authority string) {
		host, port, err := splitAuthority(authority, 80)
		if err != nil {
			return
		}
		wantHost, digits, err := net.SplitHostPort(authority)
		if err != nil {
			wantHost, digits, err = net.SplitHostPort(authority + ":")
		}
		wantPort, _ := strconv.Atoi(digits)
		if err != nil || host != wantHost || digits != "" && int(port) != wantPort {
			t.Errorf("got %q and %d, want %q and %q (%v)", host, port, wantHost, digits, err)
		}
	})
}
