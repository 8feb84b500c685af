package destination

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

func addrs(texts ...string) (list []netip.Addr) {
	for _, text := range texts {
		list = append(list, netip.MustParseAddr(text))
	}
	return list
}

func addrPorts(texts ...string) (list []netip.AddrPort) {
	for _, text := range texts {
		list = append(list, netip.MustParseAddrPort(text))
	}
	return list
}

func TestPlanForOneTarget(t *testing.T) {
	fixed := func(port uint16, texts ...string) agentconfig.Target {
		return agentconfig.Target{Host: "pay", Port: port, Addresses: addrs(texts...)}
	}
	named := agentconfig.Target{Host: "api.example.com", Port: 80, Resolve: agentconfig.ResolveShared}
	wildcard := agentconfig.Target{Host: "*.example.com", Port: 443}
	several := fixed(80, "10.96.0.1")
	several.MorePorts = []uint16{443, 81} // 443 is the API server's
	within := func(text string) agentconfig.Target {
		return agentconfig.Target{Host: text, Range: netip.MustParsePrefix(text), Port: 80, MorePorts: []uint16{81}}
	}

	for name, tc := range map[string]struct {
		target   agentconfig.Target
		dns      answer
		noIPv6   bool
		want     []netip.AddrPort
		ports    []uint16
		canaries int
		problem  string
	}{
		"dual-stack Service":     {target: fixed(80, "10.96.0.5", "fd00::5"), want: addrPorts("10.96.0.5:80", "[fd00::5]:80"), canaries: 2},
		"pod without IPv6":       {target: fixed(80, "10.96.0.5", "fd00::5"), noIPv6: true, want: addrPorts("10.96.0.5:80"), canaries: 1},
		"only IPv6 in that pod":  {target: fixed(80, "fd00::5"), noIPv6: true, problem: "no IPv6"},
		"mapped address":         {target: fixed(80, "::ffff:10.96.0.5"), want: addrPorts("10.96.0.5:80"), canaries: 1},
		"missing Service":        {target: fixed(80)},
		"API server":             {target: fixed(443, "10.96.0.1"), problem: "API server"},
		"API server, other port": {target: fixed(80, "10.96.0.1"), want: addrPorts("10.96.0.1:80"), canaries: 1},
		"loopback":               {target: fixed(80, "127.0.0.1", "::1"), problem: "never captured"},
		"link-local with a zone": {target: fixed(80, "fe80::1%eth0"), problem: "never captured"},
		"name":                   {target: named, dns: answer{addrs: addrs("192.0.2.1")}, want: addrPorts("192.0.2.1:80")},
		"name of credentials":    {target: named, dns: answer{addrs: addrs("169.254.169.254", "fd00:ec2::254")}, problem: "never captured"},
		"name not yet looked up": {target: named},
		"unknown name":           {target: named, dns: answer{failed: true}, problem: "does not resolve"},
		"name that just failed":  {target: named, dns: answer{addrs: addrs("192.0.2.1"), failed: true}, want: addrPorts("192.0.2.1:80")},
		"wildcard":               {target: wildcard, ports: []uint16{443}},
		"several ports":          {target: several, want: addrPorts("10.96.0.1:80", "10.96.0.1:81"), canaries: 2},
		"range":                  {target: within("10.4.0.0/24"), ports: []uint16{80, 81}},
		"range around loopback":  {target: within("0.0.0.0/0"), ports: []uint16{80, 81}},
		"range of credentials":   {target: within("169.254.169.0/24"), problem: "never captured"},
		"IPv6 range in that pod": {target: within("fd00::/64"), noIPv6: true, problem: "no IPv6"},
	} {
		t.Run(name, func(t *testing.T) {
			p := makePlan([]*agentconfig.Target{&tc.target}, nil, map[nameKey]answer{keyOf(&tc.target): tc.dns},
				reach{ipv6: !tc.noIPv6, apiServer: netip.MustParseAddrPort("10.96.0.1:443")})
			if !slices.Equal(p.Addresses, tc.want) || !slices.Equal(p.Ports, tc.ports) || len(p.Canaries) != tc.canaries {
				t.Errorf("got %+v, want %v, ports %v and %d canaries", p.Destinations, tc.want, tc.ports, tc.canaries)
			}
			if got := p.problems[tc.target.String()]; (got == "") != (tc.problem == "") || !strings.Contains(got, tc.problem) {
				t.Errorf("problem is %q, want %q", got, tc.problem)
			}
		})
	}
}

func TestPlanNamesEveryTargetAtASharedAddress(t *testing.T) {
	targets := []*agentconfig.Target{
		{Host: "a.example.com", Port: 443, Resolve: agentconfig.ResolveShared},
		{Host: "b.example.com", Port: 443, Resolve: agentconfig.ResolveShared},
		{Host: "b.example.com", Port: 80, Resolve: agentconfig.ResolveShared},
	}
	edge := answer{addrs: addrs("192.0.2.1")}
	p := makePlan(targets, nil, map[nameKey]answer{keyOf(targets[0]): edge, keyOf(targets[1]): edge}, reach{})
	got := p.resolved[netip.MustParseAddrPort("192.0.2.1:443")]
	if len(got) != 2 || got[0].Host != "a.example.com" || got[1].Host != "b.example.com" {
		t.Errorf("got %v", got)
	}
}

func TestDormantTargetsAreDivertedButHardlyTested(t *testing.T) {
	dormant := []*agentconfig.Target{{Host: "empty", Port: 80, Resolve: agentconfig.ResolveOwn}}
	for i := range byte(100) {
		dormant = append(dormant, &agentconfig.Target{Host: "other", Port: 80, Addresses: []netip.Addr{netip.AddrFrom4([4]byte{10, 96, 1, i})}})
	}
	named := &agentconfig.Target{Host: "pay", Port: 80, Addresses: addrs("10.96.2.1")}
	p := makePlan([]*agentconfig.Target{named}, dormant, map[nameKey]answer{keyOf(dormant[0]): {failed: true}}, reach{})
	if len(p.Addresses) != 101 || len(p.Canaries) != 1+dormantCanaries || !slices.Contains(p.Canaries, p.Addresses[0]) || len(p.problems) != 0 {
		t.Errorf("%d addresses, canaries %v and problems %v", len(p.Addresses), p.Canaries, p.problems)
	}
}
