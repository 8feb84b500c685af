package destination

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// dormantCanaries is how many dormant addresses are tested for a bypass. What rewrites one
// Service's address rewrites them all, and each test costs a connection.
const dormantCanaries = 4

// plan is what a set of targets and DNS answers comes to. It never changes.
type plan struct {
	capture.Destinations // the canaries are fixed addresses
	resolved             map[netip.AddrPort][]*agentconfig.Target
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

// obstacleToRange says why no address of a range can be diverted. It is empty if some can,
// or if the range is not valid.
func (r reach) obstacleToRange(addresses netip.Prefix) string {
	holds := func(p netip.Prefix) bool { return p.Contains(addresses.Addr()) && p.Bits() <= addresses.Bits() }
	switch {
	case slices.ContainsFunc(neverCaptured, holds):
		return fmt.Sprintf("%s holds only loopback, link-local or cloud credential addresses, which are never captured", addresses)
	case addresses.Addr().Is6() && !r.ipv6:
		return fmt.Sprintf("%s is an IPv6 range, and this pod has no IPv6 loopback", addresses)
	}
	return ""
}

func makePlan(targets, dormant []*agentconfig.Target, answers map[nameKey]answer, r reach) *plan {
	p := &plan{resolved: map[netip.AddrPort][]*agentconfig.Target{}, problems: map[string]string{}}
	for _, target := range targets {
		if problem := p.add(target, answers[keyOf(target)], r); problem != "" {
			p.problems[target.String()] = problem
		}
	}
	mostCanaries := len(p.Canaries) + dormantCanaries
	for _, target := range dormant {
		p.add(target, answers[keyOf(target)], r) // nobody asks for its problem
	}
	p.Canaries = slices.Clone(p.Canaries[:min(len(p.Canaries), mostCanaries)])
	slices.SortFunc(p.Canaries, netip.AddrPort.Compare)
	p.Canaries = slices.Compact(p.Canaries)
	return p
}

// add returns cause and cure if none of the target's traffic can be captured.
func (p *plan) add(target *agentconfig.Target, dns answer, r reach) (problem string) {
	if target.Dialable() {
		return p.addAddresses(target, dns, r)
	}
	if obstacle := r.obstacleToRange(target.Range); obstacle != "" {
		return obstacle + "; name each address, and call it through a localPort"
	}
	// The kernel's sets hold no ranges, so the agent takes the port and passes on what is not
	// the target's. The table lets exempt addresses by before it looks at any set.
	p.Ports = append(p.Ports, target.Ports()...)
	return ""
}

func (p *plan) addAddresses(target *agentconfig.Target, dns answer, r reach) (problem string) {
	if dns.failed {
		problem = fmt.Sprintf("%s does not resolve; check the name, and that a headless Service has ready pods", target.Host)
	}
	before := len(p.Addresses)
	for i, addr := range slices.Concat(target.Addresses, dns.addrs) {
		for _, port := range target.Ports() {
			dst := netip.AddrPortFrom(addr.Unmap().WithZone(""), port)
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
	}
	if len(p.Addresses) > before {
		return ""
	}
	return problem
}
