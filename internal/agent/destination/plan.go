package destination

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// plan is what a set of targets and DNS answers comes to. It never changes.
type plan struct {
	capture.Destinations // the canaries are the fixed addresses
	resolved             map[netip.AddrPort][]agentconfig.Target
	problems             map[string]string // by Target.String
}

// reach says which destinations can be diverted in this pod.
type reach struct {
	ipv6      bool // there is a listener on ::1
	apiServer netip.AddrPort
}

var neverCaptured = agentconfig.NeverCaptured()

// obstacle says why dst cannot be diverted, or is empty if it can.
func (r reach) obstacle(dst netip.AddrPort) string {
	switch {
	case dst == r.apiServer:
		return fmt.Sprintf("%s is the Kubernetes API server, which is never captured", dst)
	case slices.ContainsFunc(neverCaptured, func(p netip.Prefix) bool { return p.Contains(dst.Addr()) }):
		return fmt.Sprintf("%s is a loopback, link-local or cloud credential address, which is never captured", dst.Addr())
	case dst.Addr().Is6() && !r.ipv6:
		return fmt.Sprintf("%s is an IPv6 address, and this pod has no IPv6 loopback", dst.Addr())
	}
	return ""
}

func makePlan(targets []agentconfig.Target, answers map[nameKey]answer, r reach) *plan {
	p := &plan{resolved: map[netip.AddrPort][]agentconfig.Target{}, problems: map[string]string{}}
	for _, target := range targets {
		if target.Wildcard() {
			p.Ports = append(p.Ports, target.Port)
		} else {
			p.addAddresses(target, answers[keyOf(target)], r)
		}
	}
	slices.SortFunc(p.Canaries, netip.AddrPort.Compare)
	p.Canaries = slices.Compact(p.Canaries)
	return p
}

func (p *plan) addAddresses(target agentconfig.Target, dns answer, r reach) {
	var problem string
	if dns.failed {
		problem = fmt.Sprintf("%s does not resolve; check the name, and that a headless Service has ready pods", target.Host)
	}
	before := len(p.Addresses)
	for i, addr := range slices.Concat(target.Addresses, dns.addrs) {
		dst := netip.AddrPortFrom(addr.Unmap().WithZone(""), target.Port)
		if obstacle := r.obstacle(dst); obstacle != "" {
			problem = obstacle + "; call it through a localPort"
			continue
		}
		p.Addresses = append(p.Addresses, dst)
		if i < len(target.Addresses) {
			p.Canaries = append(p.Canaries, dst)
		} else {
			p.resolved[dst] = append(p.resolved[dst], target)
		}
	}
	if len(p.Addresses) == before && problem != "" {
		p.problems[target.String()] = problem
	}
}
